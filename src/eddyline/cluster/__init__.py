"""One command's work on several workers: processes on this machine, or a Dask cluster."""
