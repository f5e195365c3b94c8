"""Delta and Iceberg tables. Their libraries say which files and rows are live; our tasks read the files."""
