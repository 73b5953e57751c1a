"""Models and encoders that the recipes use. Knows no store and no Dask."""

from stackdist.models.auto_rounds import AutoRounds
from stackdist.models.distances import ClassDistances
from stackdist.models.encoder import Encoder
from stackdist.models.kernel import KernelClassifier, KernelRegressor
from stackdist.models.net import NetClassifier, NetRegressor
from stackdist.models.svm import PairwiseSVC
from stackdist.models.unskew import Unskew

__all__ = [
    "AutoRounds",
    "ClassDistances",
    "Encoder",
    "KernelClassifier",
    "KernelRegressor",
    "NetClassifier",
    "NetRegressor",
    "PairwiseSVC",
    "Unskew",
]
