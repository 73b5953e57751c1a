"""A run explained from its store alone: facts as DataFrames first, and then one HTML page."""
