"""Rows that are the chunks of a Dask array."""
