"""Models and encoders that the recipes use. Knows no store and no Dask."""

from stackdist.models.auto_rounds import AutoRounds
from stackdist.models.class_wise import ClassWise
from stackdist.models.distances import ClassDistances
from stackdist.models.encoder import Encoder
from stackdist.models.kernel import KernelClassifier, KernelRegressor
from stackdist.models.neighbour_net import NeighbourNetClassifier, NeighbourNetRegressor
from stackdist.models.net import NetClassifier, NetRegressor
from stackdist.models.svm import PairwiseSVC
from stackdist.models.unskew import Unskew

__all__ = [
    "AutoRounds",
    "ClassDistances",
    "ClassWise",
    "Encoder",
    "KernelClassifier",
    "KernelRegressor",
    "NeighbourNetClassifier",
    "NeighbourNetRegressor",
    "NetClassifier",
    "NetRegressor",
    "PairwiseSVC",
    "Unskew",
]
