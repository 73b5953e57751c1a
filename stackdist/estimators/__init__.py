"""Drop-ins for scikit-learn's stackers."""

from stackdist.estimators.stacking import StackingClassifier, StackingRegressor

__all__ = ["StackingClassifier", "StackingRegressor"]
