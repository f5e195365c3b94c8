"""Text to terms, and the kernels that count them."""
