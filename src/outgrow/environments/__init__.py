"""Everything to practise in, behind one protocol."""
