"""Estimates of a return from a log alone, and the verdict that follows from them."""
