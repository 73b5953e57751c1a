"""Members -> plan -> jobs -> Dask futures. The only importer of Dask."""
