"""Each format opened as a `Table`. What its columns mean is decided elsewhere."""
