"""Model stacking for tabular data. Names load on first use, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stackdist.engine.members import Member
    from stackdist.errors import InputError, StackError
    from stackdist.estimators import StackingClassifier, StackingRegressor
    from stackdist.report.report import Report
    from stackdist.results.run import Run
    from stackdist.stack import fit_stack, load, plan_stack
    from stackdist.tables.dataset import Dataset
    from stackdist.tables.folds import Folds

__version__ = "0.1.0"
DEFAULT_STORE = "stackdist.stack"
__all__ = [
    "Dataset",
    "Folds",
    "InputError",
    "Member",
    "Report",
    "Run",
    "StackError",
    "StackingClassifier",
    "StackingRegressor",
    "fit_stack",
    "load",
    "plan_stack",
]

_HOMES = {
    "Dataset": "tables.dataset",
    "Folds": "tables.folds",
    "InputError": "errors",
    "Member": "engine.members",
    "Report": "report.report",
    "Run": "results.run",
    "StackError": "errors",
    "StackingClassifier": "estimators",
    "StackingRegressor": "estimators",
    "fit_stack": "stack",
    "load": "stack",
    "plan_stack": "stack",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stackdist' has no attribute {name!r}")
    return getattr(import_module(f"stackdist.{_HOMES[name]}"), name)
