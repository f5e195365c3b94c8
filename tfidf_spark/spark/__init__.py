"""The session, and the distribution of each step over it."""
