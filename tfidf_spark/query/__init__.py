"""Reading an index without Spark."""
