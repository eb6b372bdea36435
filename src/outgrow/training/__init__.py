"""The outer loop and its run folders."""
