"""The stack against its best member, in the words that every display uses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    metric: str
    score: float
    best: str | None
    gain: float | None
    error: float | None  # the gain's paired standard error
    best_is_weighed: bool  # whether the stack is a blend that could have chosen it
    cross_fitted: float | None  # the score that a nested one stands in for
    layers: int
    of_first_layer: bool = False  # whether later members were passed over for the best

    @property
    def is_chance(self) -> bool:
        return is_chance(self.gain or 0, self.error)

    @property
    def caveat(self) -> str:
        if self.cross_fitted is not None:
            return f"Scores are nested. Cross-fitted, the stack has {figure(self.cross_fitted)}."
        return (self.layers > 1) * (
            "The stack's score is cross-fitted, and slightly optimistic: its layers share their "
            "folds. --nested removes that."
        )

    def __str__(self) -> str:
        score, gain = f"Stack: {spoken(self.metric)} {figure(self.score)}", self.gain
        if self.best is None or gain is None:
            return f"{score}."
        change = f"a gain of {figure(gain)} over" if gain >= 0 else f"{figure(-gain)} WORSE than"
        which = "first-layer " * self.of_first_layer
        verdict = (
            f"{score}, {change} its best {which}member, {self.best} {doubted(gain, self.error)}."
        )
        if gain < 0 and not (self.is_chance or self.best_is_weighed):
            verdict += (
                f' {self.best} wins: end the recipe with a ModelWeights whose inputs are ["*"], '
                "and it gets the weight."
            )
        return verdict


def is_chance(gain: float, error: float | None) -> bool:
    return error is None or abs(gain) <= 2 * error


def doubted(gain: float, error: float | None) -> str:
    chance = ", so that may be chance" * is_chance(gain, error)
    return f"(paired standard error {figure(error)}{chance})"


def spoken(metric: str) -> str:
    return metric.replace("log_loss", "log loss")


def figure(value: float | None) -> str:
    """
    >>> [figure(each) for each in (0.46774, 28113.26, 3.2e-6, None)]
    ['0.4677', '28113.3', '3.2e-06', '-']
    """
    if value is None:
        return "-"
    if 0 < abs(value) < 5e-5:
        return f"{value:.3g}"
    return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"


def duration(seconds: float) -> str:
    """
    >>> [duration(each) for each in (0.0123, 4.56, 754, 9000)]
    ['12 ms', '4.6 s', '13 min', '2.5 h']
    """
    units = [("ms", 1e-3, 1), ("s", 1, 200), ("min", 60, 7200)]
    unit, size = next(((unit, size) for unit, size, most in units if seconds < most), ("h", 3600))
    return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
