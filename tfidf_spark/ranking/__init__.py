"""Postings, top-k and group sums: vectors in, rankings out."""
