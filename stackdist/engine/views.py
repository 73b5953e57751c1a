"""What a member reads of the tables, and the encoder that a bare model needs for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy import sparse
from sklearn.pipeline import Pipeline

from stackdist.engine.data import Data
from stackdist.engine.features import MAIN, Rows, Tables, View
from stackdist.engine.members import Member, as_names, matching
from stackdist.engine.worker import traits
from stackdist.errors import InputError
from stackdist.models import Encoder
from stackdist.tables.columns import find_column, require_column, text_columns
from stackdist.tables.features import take_columns
from stackdist.tables.schema import Schema
from stackdist.tables.side import joined

MOST_DENSE_CELLS = 1 << 27
_TREE_MODULES = ("sklearn.tree.", "sklearn.ensemble.")


def view_of(name: str, member: Member, data: Data, notes: list[str]) -> View:
    table = MAIN if member.table is None else _joined(name, member.table, data, notes)
    if member.columns is None:
        return View(table)
    columns = tuple(dict.fromkeys(_columns(name, member.columns, data.tables[table].schema)))
    if not columns:
        raise InputError(f"Member {name!r} is left with no columns. Name some that are features.")
    return View(table, columns)


def encoded(name: str, estimator: Any, view: View, tables: Tables) -> tuple[Any, View]:
    """A library's bare model behind the encoder that it needs. Others get the table as it is."""
    features = take_columns(tables.train.features, view.columns)
    parts, dates = list(traits.estimators_in(estimator)), tables.schema.day_first
    is_sparse = sparse.issparse(features)
    dates = {} if is_sparse else {n: first for n, first in dates.items() if n in features}
    for each in parts:
        if isinstance(each, Encoder) and each.day_first is None:
            each.day_first = dates
    if not parts or not all(map(_is_bare, parts)) or traits.kind(estimator) == "Dummy":
        return estimator, view
    parts = [each for each in parts if not traits.is_incremental(each)]
    takes = [getattr(traits.tags(each), "input_tags", None) for each in parts]
    boosts = all(traits.made_by(each) or traits.kind(each) == "AutoRounds" for each in parts)
    keep_gaps = boosts or all(each and each.allow_nan for each in takes)
    keep_sparse = boosts or all(each and each.sparse for each in takes)
    words = bool(tables.train.n_texts(view))
    native = any(map(traits.names_columns, parts)) and not is_sparse
    if native and traits.made_by(estimator) == "catboost":
        _list_categories(name, estimator, features, dates)
    if is_sparse:
        needed = not keep_sparse
        if needed and features.shape[0] * features.shape[1] > MOST_DENSE_CELLS:
            raise InputError(
                f"Member {name!r} takes no sparse table, and {tables.schema.source} is too large "
                "to make dense. Choose a model that does, or name fewer `columns`."
            )
    else:
        # LightGBM refuses column names with a colon or a bracket, so it is given none.
        unnamed = not native and any(traits.library(each) == "lightgbm" for each in parts)
        needed = words or unnamed or (not keep_gaps and tables.train.has_gaps(view))
    if not needed:
        return estimator, View(view.table, view.columns, fills=not keep_gaps and not is_sparse)
    style = "native" if native and keep_gaps else _style(parts, takes)
    encoder = Encoder(style, scale=words, keep_gaps=keep_gaps, keep_sparse=False, day_first=dates)
    return Pipeline([("encoder", encoder), ("model", estimator)]), view


def _list_categories(name: str, catboost: Any, features: Any, dates: dict[str, Any]) -> None:
    """CatBoost must be told of every text column, not only of those that the user listed."""
    names, role = list(features.columns), f"in the cat_features of member {name!r}"
    listed = [
        names[each] if each in range(len(names)) else require_column(each, names, role, "The table")
        for each in catboost.get_params().get("cat_features") or ()
    ]
    words = [n for n in text_columns(features) if n not in dates and features.dtypes[n].kind != "M"]
    catboost.set_params(cat_features=list(dict.fromkeys([*listed, *words])))


def _is_bare(estimator: Any) -> bool:
    """A Pipeline, a transformer or the user's own class may want the columns as they are."""
    whole = isinstance(estimator, Pipeline) or traits.kind(estimator) == "FrozenEstimator"
    known = bool(traits.kind(estimator)) or traits.is_incremental(estimator)
    return known and hasattr(type(estimator), "predict") and not whole


def _style(parts: list[Any], takes: list[Any]) -> str:
    models = [each for each in parts if not any(True for _ in traits.children(each))]
    if all(traits.made_by(m) or type(m).__module__.startswith(_TREE_MODULES) for m in models):
        return "trees"
    return "positive" if any(each and each.positive_only for each in takes) else "linear"


def _columns(name: str, asked: Any, schema: Schema) -> Iterator[Any]:
    """A column that the run leaves out is passed over."""
    names = list(schema.kinds)
    if schema.sparse_width and not names:
        first = schema.first_index or 0
        for word in as_names(asked):
            if not word.isdecimal() or not 0 <= int(word) - first < schema.sparse_width:
                raise InputError(
                    f"Member {name!r} names the column {word!r}. Those of {schema.source} are "
                    f"numbers from {first} to {first + schema.sparse_width - 1}."
                )
            yield int(word) - first
        return
    for word in as_names(asked):
        if not (found := matching(word, names)) and not find_column(word, schema.left_out):
            role = f"among its features, for member {name!r}"
            found = [require_column(word, names, role, schema.source)]
        yield from map(names.index, found) if schema.sparse_width else found


def _joined(name: str, given: Any, data: Data, notes: list[str]) -> str:
    """Its name among the run's tables. One that several members name is read once."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    key = repr([str(each) if isinstance(each, str | Path) else id(each) for each in parts])
    if key not in data.tables:
        side = joined(parts, data.dataset, data.test, f"the table of member {name!r}", notes)
        train, test = (
            None if rows is None else Rows(data.store, rows, side.schema.source)
            for rows in (side.train, side.test)
        )
        assert train is not None
        data.tables[key] = Tables(side.schema, train, test, side.lookup)
    return key
