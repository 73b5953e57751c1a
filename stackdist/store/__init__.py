"""A write-once map from content keys to finished entries. The only importer of zarr."""
