"""The formulas: vocabulary, weighting and the model."""
