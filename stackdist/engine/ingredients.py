"""What each kind of entry is keyed by. When unsure, add an ingredient: a miss is only slow."""

from collections.abc import Mapping, Sequence
from typing import Any

from stackdist.store.entries import Entry

# Raise this with any change to what a task computes from the same ingredients.
METHOD = 2

Ingredients = dict[str, Any]


def of_table(content: str) -> Ingredients:
    return {"kind": "table", "content": content}


def of_block(content: str) -> Ingredients:
    return {"kind": "block", "content": content}


def of_blocks(content: str, blocks: Sequence[tuple[str, int]]) -> Ingredients:
    """A large table: each block's entry and its number of rows."""
    return {"kind": "blocks", "content": content, "blocks": blocks}


def of_split(target: str, folds: Mapping[int, str]) -> Ingredients:
    """`folds` has each fold's digest, and last that of the rows of the refit."""
    *crossed, refit = folds.values()
    return {"kind": "split", "target": target, "folds": crossed, "refit": refit}


def of_import(sources: Sequence[str], declared: str, rows: str) -> Ingredients:
    made_from = {"sources": list(sources), "declared": declared, "rows": rows}
    return {"kind": "import", "method": METHOD, **made_from}


def of_rows(predictions: str, rows: str) -> Ingredients:
    """Some rows of other predictions, or the same in another order."""
    return {"kind": "rows", "method": METHOD, "of": predictions, "rows": rows}


def of_fit(member: Mapping[str, Any], inputs: Sequence[str], target: str, fold: str) -> Ingredients:
    """`inputs` are content digests: of the table, or of members' out-of-fold predictions."""
    data = {"inputs": list(inputs), "target": target, "fold": fold}
    return {"kind": "fit", "method": METHOD, **member, **data}


def of_estimator(member: Mapping[str, Any], data: str, fold: Sequence[str] | None) -> Ingredients:
    """A fit for `StackingClassifier` or `StackingRegressor`. `fold` is its rows and its method."""
    return {"kind": "estimator", "method": METHOD, **member, "data": data, "fold": fold}


def of_test(fit: Entry, inputs: Sequence[str]) -> Ingredients:
    """By attempt, since two attempts at one fit may be different models."""
    return {"kind": "test", "method": METHOD, "fit": fit.name, "inputs": list(inputs)}


def of_oof(fits: Sequence[Entry], folds: Sequence[str]) -> Ingredients:
    parts = [[fit.content, fold] for fit, fold in zip(fits, folds, strict=True)]
    return {"kind": "oof", "method": METHOD, "parts": parts}


def of_mean(tests: Sequence[Entry]) -> Ingredients:
    return {"kind": "mean", "method": METHOD, "parts": [test.content for test in tests]}
