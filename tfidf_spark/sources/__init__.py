"""Where documents come from: files, lakehouse tables, tables in memory and Spark DataFrames, as Arrow batches."""
