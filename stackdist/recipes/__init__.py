"""TOML recipes: what to fit. The built-in ones are the TOML files in this folder."""

from stackdist.recipes.load import Recipe, load_recipe

__all__ = ["Recipe", "load_recipe"]
