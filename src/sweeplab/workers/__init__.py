"""Processes that only train: on this machine's cores and GPUs, or on a Dask cluster."""
