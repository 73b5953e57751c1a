"""Files in, `Dataset` and `Folds`, scores, submission out. Knows no store and no Dask."""
