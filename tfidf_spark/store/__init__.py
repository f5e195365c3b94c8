"""The index on disk: segments, manifests, commit and retention."""
