"""Predictions that a run takes as they are: imports, and the store's earlier members."""
