"""Improving and evaluating from a log alone."""
