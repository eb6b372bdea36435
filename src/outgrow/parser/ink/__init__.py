"""Handwritten formulas in InkML."""
