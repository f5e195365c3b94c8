"""Compiled loops and array helpers that know nothing of TF-IDF."""
