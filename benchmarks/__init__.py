"""Benchmarks beside the best peers. See docs/performance.md."""
