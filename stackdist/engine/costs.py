"""What one fit is likely to cost, from its parameters and the table's size alone.

No clock has a say, so the same members are found too costly on any machine. The constants are
rough measurements on one core; a time limit corrects them as fits finish.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

from stackdist.blend import Blender
from stackdist.engine.worker.inner import is_patient
from stackdist.engine.worker.traits import kind, made_by, parameters, steps_and_head
from stackdist.models import periodic
from stackdist.models.auto_rounds import PATIENCE
from stackdist.models.class_wise import MOST_NAMED
from stackdist.models.kernel import ROWS_FOR_LENGTHS
from stackdist.models.scouting import ROWS_TO_STOP_ON

OVERHEAD = 0.08  # seconds to read rows and store the results
_PRODUCT = 2.5e-11  # seconds for one multiplication in a float32 matrix product
_PATIENT_ROUNDS = 500  # where a booster usually stops
_DUMMIES = 8  # the columns that a text column usually becomes, but for trees


@dataclass(frozen=True)
class Size:
    rows: float = 10_000  # to fit on
    columns: float = 20
    outputs: int = 1  # classes, or 1 for regression
    predicted: float = 2500  # rows
    texts: int = 0  # of the columns
    density: float = 1.0


@dataclass(frozen=True)
class Guess:
    seconds: float
    bytes: float = 0  # beyond copies of the table


def guess(estimator: Any, size: Size) -> Guess:
    steps, head = steps_and_head(estimator)
    if any(kind(step) == "Encoder" and step.style in ("linear", "positive") for step in steps):
        size = replace(size, columns=size.columns + (_DUMMIES - 1) * size.texts)
    cells = len(steps) * size.columns * size.density * 2e-8 + size.texts * 1e-6
    found = _formula(head)(head, size)
    return Guess(OVERHEAD + (size.rows + size.predicted) * cells + found.seconds, found.bytes)


def kind_of(estimator: Any) -> str:
    """Equal for members that err alike, and whose guesses do."""
    head = steps_and_head(estimator)[1]
    head = head.estimator if kind(head) == "AutoRounds" else head
    return made_by(head) or kind(head) or type(head).__name__


def _formula(head: Any) -> Callable[[Any, Size], Guess]:
    if isinstance(head, Blender):
        return lambda _, size: Guess(size.rows * size.columns * 3e-8)
    return _booster if made_by(head) else _FORMULAS.get(kind(head), _unknown)


def _unknown(head: Any, size: Size) -> Guess:
    """As for a linear model."""
    return Guess(size.rows * size.columns * size.density * (2 + size.outputs) * 3e-8)


def _booster(head: Any, size: Size, rounds: float | None = None) -> Guess:
    rounds = rounds or _number(head, 100, "n_estimators", "max_iter", "iterations")
    rounds = min(rounds, _PATIENT_ROUNDS) if is_patient(head) else rounds
    leaves = min(
        _number(head, _leaves(head, 6), "num_leaves", "max_leaf_nodes"), size.rows / 80 + 4
    )
    columns = size.columns * _number(head, 1, "colsample_bytree", "rsm")
    scans = size.rows * (9e-8 + columns * size.density * math.log2(leaves + 1) * 1.5e-10)
    if kind(head) == "GradientBoosting":  # It sorts.
        scans *= 5 + columns / 2
    elif made_by(head) == "catboost":
        scans *= 1.5 + size.texts / 2
    splits = leaves * (5e-6 + columns * min(size.rows, 256) * 3e-10)
    trees = rounds * (size.outputs if size.outputs > 2 else 1)
    binning = size.rows * size.columns * size.density * 1.5e-7
    return Guess(binning + trees * (scans + splits + size.predicted * 2e-8 + 5e-5))


def _auto_rounds(head: Any, size: Size) -> Guess:
    most, rate = (_number(head.estimator, 1, name) for name in ("n_estimators", "learning_rate"))
    rounds = min(most, math.sqrt(size.rows) / (8 if size.outputs > 1 else 3) / rate)
    return _booster(head.estimator, size, rounds + _scouts(size) * (rounds / head.haste + PATIENCE))


def _forest(head: Any, size: Size) -> Guess:
    trees, leaf = _number(head, 1, "n_estimators"), _number(head, 1, "min_samples_leaf")
    leaves = size.rows / 2 / math.ceil(leaf if leaf >= 1 else leaf * size.rows)
    leaves = min(leaves, _leaves(head, 60), _number(head, 1e9, "max_leaf_nodes"))
    tried = head.max_features or 1.0
    tried = math.sqrt(size.columns) if isinstance(tried, str) else tried
    tried = tried * size.columns if isinstance(tried, float) and tried <= 1 else tried
    steps = size.rows * math.log2(leaves + 2) * (tried + 1)
    held = trees * 2 * leaves * (64 + 8 * size.outputs)
    each = steps * (1.2e-8 if kind(head) == "ExtraTrees" else 1.5e-8) + size.predicted * 1e-7 + 5e-4
    return Guess(trees * each + held * 5e-9, 2 * held)  # Its pickle is as large again.


def _net(head: Any, size: Size) -> Guess:
    batch, per_epoch = head.batches(int(size.rows))
    epochs = head.n_nets * head.epochs
    if head.stop_early:
        epochs = (head.n_nets + 1.3 * _scouts(size)) * min(head.epochs, 4 * head.epochs**0.5)
    weights, row = _perceptron(head, size)
    step = batch * row + weights * 2e-9 + 1e-4
    return Guess(epochs * per_epoch * step + head.n_nets * size.predicted * row, 16 * weights)


def _neighbour_net(head: Any, size: Size) -> Guess:
    (batch, _), pair = head.batches(int(size.rows)), 4e-9 + 3 * head.dimensions * _PRODUCT
    weights, row = _perceptron(head, replace(size, outputs=head.dimensions))
    step = batch * (row + batch * pair) + weights * 2e-9 + 3e-4
    voting = size.predicted * min(size.rows, head.max_rows) * pair
    return Guess(head.steps(int(size.rows)) * step + voting, 16 * (weights + batch**2))


def _perceptron(head: Any, size: Size) -> tuple[float, float]:
    """Its weights, and the seconds for one row of one step."""
    numbers = max(0, size.columns - _DUMMIES * size.texts) * (size.density == 1)
    embedded = min(numbers, periodic.MOST_COLUMNS) if head.frequency else 0
    widths = [size.columns + periodic.FEATURES * embedded, *head.hidden, size.outputs]
    weights = sum(a * b for a, b in pairwise(widths))
    return weights, 3 * weights * _PRODUCT + (sum(head.hidden) + periodic.WAVES * embedded) * 2e-9


def _class_wise(head: Any, size: Size) -> Guess:
    each = min(size.outputs, head.candidates, 4)
    columns = size.columns / size.outputs + min(size.outputs, MOST_NAMED)
    examples = Size(size.rows * each, columns, 2, size.predicted * each)
    found, cells = guess(head.estimator, examples), examples.rows * columns
    return Guess(found.seconds + cells * 6e-8, found.bytes + 8 * cells)


def _neighbours(head: Any, size: Size) -> Guess:
    pairs = size.predicted * min(size.rows, _number(head, math.inf, "max_rows"))
    product = size.columns * _PRODUCT if size.density == 1 else 1e-8
    return Guess(pairs * (product + (1e-9 if kind(head) == "ClassDistances" else 3e-9)))


def _kernel(head: Any, size: Size) -> Guess:
    def process(rows: float) -> float:
        return rows**2 * (rows / 3 * _PRODUCT + 2 * size.columns * _PRODUCT + 1e-8)

    cells = 1 if size.rows <= head.cell_rows else 2 * size.rows / head.cell_rows
    rows = min(size.rows, head.cell_rows)
    fitting = 50 * process(min(size.rows, ROWS_FOR_LENGTHS)) + cells * process(rows)
    return Guess(
        fitting + size.predicted * process(rows) / rows, 24 * (rows**2 + size.rows * size.columns)
    )


def _machine(head: Any, size: Size) -> Guess:
    fits = 5 if kind(head) == "PairwiseSVC" else 1
    return Guess(fits * size.rows * (size.rows + size.predicted) * (size.columns + 20) * 5e-10)


def _leaves(head: Any, usual_depth: int) -> float:
    return 2.0 ** min(_number(head, usual_depth, "max_depth", "depth"), 60)


def _scouts(size: Size) -> int:
    return min(5, math.ceil(5 * ROWS_TO_STOP_ON / size.rows))


def _number(estimator: Any, usual: float, *names: str) -> float:
    """The first of these parameters that is a positive number."""
    given = (parameters(estimator).get(name) for name in names)
    return next(
        (float(each) for each in given if isinstance(each, Real) and float(each) > 0), usual
    )


_FORMULAS: dict[str, Callable[[Any, Size], Guess]] = {
    **dict.fromkeys(("GradientBoosting", "HistGradientBoosting"), _booster),
    **dict.fromkeys(("DecisionTree", "ExtraTrees", "RandomForest"), _forest),
    **dict.fromkeys(("ClassDistances", "KNeighbors"), _neighbours),
    **dict.fromkeys(("PairwiseSVC", "SVC", "SVR"), _machine),
    "AutoRounds": _auto_rounds,
    "ClassWise": _class_wise,
    "Kernel": _kernel,
    "NeighbourNet": _neighbour_net,
    "Net": _net,
}
