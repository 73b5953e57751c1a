"""Scoring out-of-fold predictions. All are scored on the same rows, so any two can be compared."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stackdist.tables.dataset import Dataset
from stackdist.tables.decisions import Decision
from stackdist.tables.folds import Folds
from stackdist.tables.metrics import Metric

_MOST_BATCHES = 50


@dataclass(frozen=True)
class Judge:
    """`answers` are what the metric takes, for all N rows. Only the covered ones have a meaning."""

    dataset: Dataset
    metric: Metric
    folds: Folds

    def answers(self, predictions: np.ndarray, decisions: Iterable[Decision]) -> np.ndarray:
        """`decisions` has each fold's thresholds. Only a metric of labels asks for them."""
        if self.metric.needs != "labels":
            return self.metric.answer(predictions, Decision())
        labels = np.zeros(len(predictions), np.intp)
        for (_, valid), decision in zip(self.folds.splits, decisions, strict=True):
            labels[valid] = decision.labels(predictions[valid])
        return labels

    def cross_fitted(self, predictions: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Answers, under thresholds chosen on those `known` rows that each fold trains on."""
        trains = (train[np.isin(train, known)] for train, _ in self.folds.splits)
        return self.answers(predictions, (self.decide(predictions[t], t) for t in trains))

    def decide(self, predictions: np.ndarray, rows: np.ndarray) -> Decision:
        return self.metric.decide(self.dataset.y[rows], predictions, at(self.dataset.weights, rows))

    def scores(self, answers: np.ndarray) -> dict[str, float]:
        """The score, and its spread over the folds, if they have a value."""
        scores = {"score": self._score(answers, self.folds.covered)}
        by_fold = np.array([self._score(answers, valid) for _, valid in self.folds.splits])
        if np.isfinite(by_fold).sum() > 1:
            scores["spread"] = float(np.nanstd(by_fold))
        return {name: value for name, value in scores.items() if np.isfinite(value)}

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float | None]:
        """How much better some answers score than others, and the paired standard error."""
        rows, sign = self.folds.covered, 1 if self.metric.greater_is_better else -1
        gain, *gains = (
            sign * self._score(ours, each) - sign * self._score(theirs, each)
            for each in [rows, *self.batches]
        )
        if (error := standard_error(gains)) is None:
            return gain, None
        once, twice = (self._score(ours, np.tile(rows[:1000], times)) for times in (1, 2))
        is_sum = once != 0 and np.isclose(twice, 2 * once, atol=0)  # A user's need not be a mean.
        return gain, error * (int(np.isfinite(gains).sum()) if is_sum else 1)

    @cached_property
    def batches(self) -> list[np.ndarray]:
        """The covered rows in independent parts: whole groups or spans of time, if any."""
        rows = self.folds.covered
        strata, rule = self.dataset.strata[rows], self.dataset.rule.take(rows)
        second_commonest = np.sort(np.bincount(strata))[-2:][0]
        count = int(np.clip(min(len(rows) // 5, second_commonest // 2), 2, _MOST_BATCHES))
        try:
            parts = rule.parts(strata, count, 0)
        except ValueError:
            return []
        return [rows[parts == number] for number in np.unique(parts)]

    def _score(self, answers: np.ndarray, rows: np.ndarray) -> float:
        dataset = self.dataset
        return self.metric.score(dataset.y[rows], answers[rows], at(dataset.weights, rows))


def standard_error(by_batch: Iterable[float]) -> float | None:
    """Of the mean of those that have a value."""
    values = [each for each in by_batch if np.isfinite(each)]
    return float(np.std(values) / np.sqrt(len(values) - 1)) if len(values) > 1 else None


def at(weights: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if weights is None else weights[rows]
