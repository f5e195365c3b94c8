"""Files as a source: which ones to read, and a reader for each format."""
