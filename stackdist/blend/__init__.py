"""Blenders: scikit-learn estimators whose input is other members' probabilities, side by side."""

from stackdist.blend.model_weights import ModelWeights

__all__ = ["ModelWeights"]
