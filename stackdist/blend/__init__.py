"""Blenders: scikit-learn estimators whose input is other members' predictions, side by side."""

from stackdist.blend.base import Blender
from stackdist.blend.calibrated import Calibrated
from stackdist.blend.class_weights import ClassWeights
from stackdist.blend.fixed import FixedBlend
from stackdist.blend.greedy import GreedySelection
from stackdist.blend.model_weights import ModelWeights
from stackdist.blend.pool import LogLinearPool

__all__ = [
    "Blender",
    "Calibrated",
    "ClassWeights",
    "FixedBlend",
    "GreedySelection",
    "LogLinearPool",
    "ModelWeights",
]
