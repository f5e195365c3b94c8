"""Files to Arrow batches of documents."""
