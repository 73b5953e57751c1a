"""A finished run: its scores, its record in the store, and its predictions as files."""
