"""Models that stackdist fits in its own way. Knows no store and no Dask."""

from stackdist.models.encoder import Encoder
from stackdist.models.svm import PairwiseSVC

__all__ = ["Encoder", "PairwiseSVC"]
