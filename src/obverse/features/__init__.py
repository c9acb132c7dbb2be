"""The encoder φ: typed columns in, blocks out, with a name for every weight."""
