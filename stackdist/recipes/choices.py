"""A recipe's values that depend on the table: on its task, its size or its kinds of column."""

from typing import Any

from scipy import sparse

from stackdist.errors import InputError
from stackdist.tables.columns import text_columns
from stackdist.tables.dataset import Dataset
from stackdist.tables.targets import CLASSIFICATION, TASKS

_COUNTS = ("by_rows", "by_columns", "by_text_columns", "by_classes")
_ABSENT = object()


def chosen(document: dict[str, Any], dataset: Dataset | None, where: str) -> dict[str, Any]:
    """Each choice becomes this table's value. If it has none, its key or item is left out."""
    task, counts = CLASSIFICATION, dict.fromkeys(_COUNTS, 0)
    if dataset is not None:
        task, features = dataset.task, dataset.features
        texts = 0 if sparse.issparse(features) else len(text_columns(features))
        classes = 0 if dataset.classes is None else len(dataset.classes)
        counts = dict(zip(_COUNTS, (*features.shape, texts, classes), strict=True))

    def settled(value: Any) -> Any:
        if isinstance(value, list):
            return [each for each in map(settled, value) if each is not _ABSENT]
        if not isinstance(value, dict):
            return value
        if value and value.keys() <= set(TASKS):
            return settled(value.get(task, _ABSENT))
        if name := next((key for key in value if key in counts), None):
            return settled(_reached(value, name, counts[name], where))
        return {k: v for k, each in value.items() if (v := settled(each)) is not _ABSENT}

    return {k: v for k, each in document.items() if (v := settled(each)) is not _ABSENT}


def _reached(table: dict[str, Any], name: str, count: int, where: str) -> Any:
    """The value under the greatest threshold that `count` reaches."""
    steps = table[name]
    numbered = isinstance(steps, dict) and all(key.replace("_", "").isdecimal() for key in steps)
    if len(table) > 1 or not numbered:
        raise InputError(
            f"{where}: `{name}` must stand alone in its table, and hold a value from each whole "
            f"number up, such as epochs.{name} = {{ 0 = 40, 5000 = 20 }}."
        )
    values = {int(key.replace("_", "")): value for key, value in steps.items()}
    return values.get(max((least for least in values if least <= count), default=-1), _ABSENT)
