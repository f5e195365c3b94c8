"""Where tasks run: on this machine's cores, or on Spark."""
