"""Vocabulary, weighting and top-k: arrays in, arrays out."""
