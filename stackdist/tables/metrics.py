"""A metric by name, scikit-learn scorer or function. Our own are in `measures`."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from stackdist.errors import InputError, cause, listing, suggestion
from stackdist.tables.decisions import Decision, best_decision
from stackdist.tables.measures import BUILT_IN, BuiltIn, of_confusion
from stackdist.tables.scorers import adapt
from stackdist.tables.targets import CLASSIFICATION, REGRESSION

_ALIASES = {alias: name for name, each in BUILT_IN.items() for alias in each.aliases}
_SHORT = {"mse": "neg_mean_squared_error", "mape": "neg_mean_absolute_percentage_error"}
_USUAL_SCORERS = ("neg_log_loss", "neg_mean_squared_error")


@dataclass(frozen=True, eq=False)
class Metric:
    """Bound to a table's classes. Predictions are (N, K) probabilities, or (N, 1) values."""

    name: str
    needs: str  # "probabilities", "labels", "ranking" or "values"
    greater_is_better: bool
    measure: Callable[..., float]
    k: int | None = None  # how many classes a ranking holds
    ordered: bool = False  # These three are as in `BuiltIn`.
    usual: bool = False
    signed: bool = True

    def score(self, y: np.ndarray, answers: np.ndarray, weights: Any = None) -> float:
        """`answers` are as `answer` gives them. NaN where the rows leave it undefined."""
        with warnings.catch_warnings(action="ignore"):
            try:
                return float(self.measure(y, answers, weights))
            except Exception:  # The user's function may raise anything.
                return np.nan

    def loss(self, y: np.ndarray, answers: np.ndarray, weights: Any = None) -> float:
        return self.score(y, answers, weights) * (-1 if self.greater_is_better else 1)

    def answer(self, predictions: np.ndarray, decision: Decision) -> np.ndarray:
        if self.needs == "labels":
            return decision.labels(predictions)
        return predictions[:, 0] if self.needs == "values" else predictions

    def decide(self, y: np.ndarray, predictions: np.ndarray, weights: Any = None) -> Decision:
        """The thresholds that do best on these rows, for a metric of labels."""
        if self.needs != "labels" or not len(y):
            return Decision()
        return best_decision(lambda said: self.loss(y, said, weights), predictions, y, self.ordered)

    def check(
        self, y: np.ndarray, scored: np.ndarray, weighted: bool, n_columns: int, what: str
    ) -> None:
        """Refuse a target that even right answers could not be scored on."""
        if not self.signed and (low := np.flatnonzero(y < 0)).size:
            raise InputError(
                f"{what} is negative in rows {listing(low + 1)}, so it has no "
                f"{self.name}. Use --metric rmse."
            )
        y = y[scored]
        rows = np.arange(0, len(y), 1 + len(y) // 5000)
        if self.needs == "values":
            rows = np.append(rows, [y.argmin(), y.argmax()])
            right = y[rows, None] + 1e-6 * y.std()
        else:
            rows = np.append(rows, np.unique(y, return_index=True)[1])
            right = 0.9 * np.eye(n_columns)[y[rows]] + 0.1 / n_columns
        weights = np.ones(len(rows)) if weighted else None
        if np.isnan(self.score(y[rows], self.answer(right, Decision()), weights)):
            raise InputError(
                f"{what} has no {self.name} in the rows that the folds validate, even for right "
                "answers. Choose another metric, or folds that validate every class."
            )


def find_metric(
    asked: Any, classes: np.ndarray | None, weighted: bool = False, what: str = "y"
) -> Metric:
    """None is log loss, or RMSE for regression. `what` names the target."""
    if isinstance(asked, Metric):
        return asked
    task = REGRESSION if classes is None else CLASSIFICATION
    asked = ("rmse" if classes is None else "log_loss") if asked is None else asked
    name, key, k = _spelt(asked)
    if metric_task(asked) not in (None, task):
        held = "values" if classes is None else f"the classes {listing(classes.tolist())}"
        others = [
            n for n, each in BUILT_IN.items() if (each.needs == "values") == (classes is None)
        ]
        raise InputError(
            f"The metric {name!r} does not fit the task, which is {task}. {what} holds "
            f"{held}. Choose from "
            f"{', '.join(others)}; or, if the task is the other one, say so with --task."
        )
    if key in BUILT_IN:
        return _built_in(name, BUILT_IN[key], k, classes)
    try:
        adapted, greater = adapt(get_scorer(key) if key else asked, classes, weighted)
    except ValueError as error:
        takes = "the truth, the predictions" + " and sample_weight" * weighted
        raise InputError(
            f"The metric {name!r} cannot score this {task}. {cause(error)[12:]} Choose one "
            f"that fits the task. A function takes {takes}, and returns a number."
        ) from error
    return Metric(name, adapted.needs, greater, adapted, usual=key in _USUAL_SCORERS)


def _built_in(name: str, own: BuiltIn, k: int | None, classes: np.ndarray | None) -> Metric:
    measure = partial(own.formula, k) if k else own.formula
    if own.needs == "labels" and classes is not None:
        numbered = all(re.fullmatch(r"[-+]?[\d.]+", str(each)) for each in classes)
        if own.ordered and len(classes) > 2 and not numbered:
            raise InputError(
                f"The metric {name!r} needs classes with an order, and {listing(classes)} are "
                "words. Number them, or choose another metric."
            )
        measure = partial(of_confusion, measure, len(classes))
    traits = own.ordered, own.usual, own.signed
    return Metric(name, own.needs, own.greater_is_better, measure, k, *traits)


def metric_task(asked: Any) -> str | None:
    """The task that a metric is for, where that is known."""
    if asked is None or isinstance(asked, Metric):
        return None
    key = _spelt(asked)[1]
    if key in BUILT_IN:
        return REGRESSION if BUILT_IN[key].needs == "values" else CLASSIFICATION
    function = get_scorer(key) if isinstance(asked, str) else asked
    module = getattr(getattr(function, "_score_func", function), "__module__", None) or ""
    if not module.startswith("sklearn.metrics."):
        return None
    return REGRESSION if module.endswith("_regression") else CLASSIFICATION


def _spelt(asked: Any) -> tuple[str, str, int | None]:
    """Its name as shown, its name among ours or scikit-learn's, and its k."""
    if callable(asked):
        function = getattr(asked, "_score_func", getattr(asked, "func", asked))
        name = getattr(function, "__name__", type(function).__name__)
        return ("neg_" if getattr(asked, "_sign", 1) < 0 else "") + name, "", None
    name = re.sub(r"[- ]", "_", str(asked).strip().lower())
    if (ranked := re.fullmatch(r"(.+?)[@_]?([1-9]\d*)", name)) and f"{ranked[1]}@k" in BUILT_IN:
        return name, f"{ranked[1]}@k", int(ranked[2])
    name = _SHORT.get(name, name)
    known = [*(n.replace("@k", "@5") for n in BUILT_IN), *_ALIASES, *get_scorer_names()]
    if name not in known:
        raise InputError(
            f"There is no metric {asked!r}. {suggestion(name, known)} Any scikit-learn scorer's "
            "name will do too."
        )
    return name, _ALIASES.get(name, name), None
