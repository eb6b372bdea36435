"""Sentences in CoNLL-U."""
