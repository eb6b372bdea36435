"""Studies: many runs from one file, on all cores or a cluster, with one report."""
