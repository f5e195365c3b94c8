"""The jobs, and the steps of a build: one file each. They run on any executor, source and storage."""
