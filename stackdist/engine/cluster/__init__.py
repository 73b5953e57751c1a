"""Starting, reaching and watching Dask clusters. Nothing here knows of members."""
