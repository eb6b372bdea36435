"""Types, settings, statistics and storage that every other layer uses."""
