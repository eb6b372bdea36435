"""Teachers of every origin, behind one protocol."""
