"""Spark as an executor: its session, its JVM, and the way of our errors through it."""
