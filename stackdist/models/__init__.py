"""Models that stackdist fits in its own way. Knows no store and no Dask."""
