"""Where documents come from: files, tables in memory and Spark DataFrames, as checked Arrow batches."""
