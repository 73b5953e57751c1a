"""Models and encoders that the recipes use. Knows no store and no Dask."""

from stackdist.models.distances import ClassDistances
from stackdist.models.encoder import Encoder
from stackdist.models.net import NetClassifier, NetRegressor
from stackdist.models.svm import PairwiseSVC
from stackdist.models.unskew import Unskew

__all__ = ["ClassDistances", "Encoder", "NetClassifier", "NetRegressor", "PairwiseSVC", "Unskew"]
