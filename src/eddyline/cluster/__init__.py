"""One command's work on several Dask workers."""
