"""Networks that run alike in NumPy and in JAX."""
