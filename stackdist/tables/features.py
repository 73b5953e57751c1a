"""Features are a pandas DataFrame or a CSR matrix. Other tables become one of those here."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import check_names, folded, row_numbers
from stackdist.tables.large import Large

MOST_SPARSE_COLUMNS = 100_000_000
_FEW_CELLS = 1_000_000
_FLOATS = {np.dtype(np.float32), np.dtype(np.float64)}
Features: TypeAlias = Any  # pd.DataFrame | sparse.csr_matrix | Large


def as_frame(table: Any, source: str, index: Collection[str] | None = ()) -> pd.DataFrame:
    """Names as text, and rows from 0. An index with a name in `index` (None: any) is a column."""
    if hasattr(table, "collect_schema") and hasattr(table, "collect"):  # Polars, still lazy
        table = table.collect()
    if not isinstance(table, pd.DataFrame | pd.Series) and hasattr(table, "__arrow_c_stream__"):
        table = _from_arrow(pa.table(table))
    if isinstance(table, np.ndarray) and (table.ndim == 2 or table.dtype.names):
        table = pd.DataFrame(table).infer_objects()
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"{source} is a {type(table).__name__}. Pass a pandas or Polars DataFrame, or a "
            "NumPy or SciPy array of rows by columns."
        )
    if (table := with_index(table, index)).empty:
        raise InputError(f"{source} is empty. Pass a table with rows and columns.")
    names = [str(name) for name in table.columns]
    check_names(names, source)
    return table.set_axis(names, axis=1).reset_index(drop=True)


def with_index(frame: Any, wanted: Collection[str] | None) -> Any:
    """A pandas or Dask DataFrame, with its index as a column if that has such a name."""
    name = frame.index.name
    asked = wanted is None or folded(name) in map(folded, wanted)
    return frame.reset_index() if asked and name not in (None, *frame.columns) else frame


def as_sparse(matrix: Any, source: str) -> sparse.csr_matrix:
    """In one form, with no zeros stored: XGBoost tells a stored zero from an absent one."""
    if matrix.shape[-1] > MOST_SPARSE_COLUMNS:
        raise InputError(
            f"{source} has {matrix.shape[-1]:,} columns, and a model keeps a number for each. "
            f"Number or hash its features into {MOST_SPARSE_COLUMNS:,} or fewer."
        )
    matrix = sparse.csr_matrix(matrix, dtype=np.result_type(matrix.dtype, np.float32), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if 0 in matrix.shape:
        raise InputError(f"{source} is empty. Pass a table with rows and columns.")
    if (wrong := np.flatnonzero(~np.isfinite(matrix.data))).size:
        rows = np.unique(matrix.indptr.searchsorted(wrong, "right"))
        raise InputError(
            f"Column {matrix.indices[wrong[0]]} of {source}, and perhaps others, is missing or "
            f"infinite in rows {listing(rows.tolist())}. A sparse table needs numbers there."
        )
    # Built again, so that its indices are 32-bit where they can be, as trees need.
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), matrix.shape)


def is_sparse_frame(frame: pd.DataFrame) -> bool:
    if isinstance(frame, Large):
        return False
    kinds = [isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in frame.dtypes]
    return any(kinds) and all(dtype.kind in "biuf" for dtype in frame.dtypes)


def frame_as_sparse(frame: pd.DataFrame, source: str) -> sparse.csr_matrix:
    return as_sparse(frame.astype(pd.SparseDtype(float, 0)).sparse.to_coo(), source)


def dense(given: Any) -> Any:
    return given.toarray() if sparse.issparse(given) else given


def take_rows(features: Features, rows: np.ndarray) -> Features:
    return features[rows] if sparse.issparse(features) else features.take(rows, axis=0)


def take_columns(features: Features, columns: Sequence[Any] | None) -> Features:
    """By name, or by position in a sparse matrix. None is all."""
    if columns is None:
        return features
    return features[:, list(columns)] if sparse.issparse(features) else features[list(columns)]


def columns_with_gaps(features: Features) -> list[str]:
    if isinstance(features, Large):
        return [name for name in features.columns if features.blanks[name]]
    return [] if sparse.issparse(features) else [n for n, each in features.items() if each.hasnans]


def check_finite(frame: pd.DataFrame, source: str) -> None:
    # At once where that copies little, since pandas takes long to hand out each column.
    kinds = [dtype.kind == "f" for dtype in frame.dtypes]
    if frame.size < _FEW_CELLS:
        if not np.isinf(frame.loc[:, kinds].to_numpy(float, na_value=np.nan)).any():
            return
    elif set(frame.dtypes) <= _FLOATS and not np.isinf(frame).to_numpy().any():
        return
    for name, column in frame.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column).fillna(False)).any():
            raise InputError(
                f"Column {name!r} of {source} is infinite in rows {row_numbers(infinite)}. "
                "Put a number there, or leave the cells empty."
            )


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    for place, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(place, field.name, table[place].cast(pa.float64()))
        elif pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
            plain = pa.dictionary(pa.int32(), pa.large_string(), field.type.ordered)
            table = table.set_column(place, field.name, table[place].cast(plain))
    return table.to_pandas(date_as_object=False)
