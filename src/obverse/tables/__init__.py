"""Files and frames become typed Arrow tables."""
