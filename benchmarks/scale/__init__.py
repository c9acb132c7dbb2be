"""Training past one machine's memory, and on a Dask cluster."""
