"""Text as dates. Whether the day or the month comes first is decided once, for a whole column."""

import re
import warnings
from collections.abc import Mapping

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from stackdist.errors import InputError
from stackdist.tables.cells import GAPS_AMONG_NUMBERS

Days = Mapping[str, bool | None]  # `day_first`, by column

_PARTS = r"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(T|\b)"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"\d{{4}}([-/.]\d\d?[-/.]\d|-\d\d$)|\d\d?/\d{{4}}$|{_PARTS}|"
    rf"([a-z]+,? )?(\d\d?[a-z.]*[- /]?)?{_MONTH}[- /,]*\d",
    re.IGNORECASE,
)
# pandas would take Jan-14 for a day, and read the others a cell at a time.
_UNGUESSED = (
    *("%b-%y", "%b %y", "%m/%d/%y", "%m/%d/%y %H:%M", "%m/%d/%y %H:%M:%S"),
    *("%m/%d/%Y %I:%M %p", "%m/%d/%Y %I:%M:%S %p"),
)


def looks_like_dates(column: pd.Series) -> bool:
    """Whether the first cells are mostly spelt as dates."""
    first = _distinct(column.dropna().iloc[:100])
    return 2 * sum(bool(_DATE.match(cell)) for cell in first) > len(first)


def day_first(column: pd.Series, source: str, usual: bool | None = None) -> bool | None:
    """Whether 03/04/2020 is in April. None if no cell is spelt so; `usual` if none tells."""
    cells = _distinct(column)
    cells = cells[cells.str.match(r"\d\d?[-/.]")]
    if (parts := cells.str.extract(_PARTS).dropna()).empty:
        return None
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if not (first > 12).any():
        if (parts[1] == ".").all() or (first == second).all():
            return True if usual is None else usual
        if usual is not None:
            return usual
    cell = cells[(first != second).idxmax()]
    raise InputError(
        f"Column {column.name!r} of {source} holds {cell!r} in row "
        f"{(column.astype('str').str.strip() == cell).argmax() + 1}, and its dates do not show "
        "whether the day or the month comes first. Save them as 2024-12-31, or leave the column "
        "out with --drop."
    )


def parse_dates(column: pd.Series, day_first: bool | None) -> pd.Series:
    """In UTC, without a zone. A cell that is no date becomes a gap."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    codes, distinct = pd.factorize(column.astype("str").str.strip())
    cells = pd.Series(distinct, dtype="str")
    cells = cells.str.replace(_PARTS, r"\3/\1/\4\5" if day_first else r"\1/\3/\4\5", regex=True)
    cells = cells.where(cells.str.match(_DATE.pattern, case=False))
    dates = pd.Series(pd.NaT, cells.index, "datetime64[us, UTC]")
    for attempt in ("ISO8601", *_UNGUESSED, None, "mixed"):
        if (left := cells[dates.isna()].dropna()).empty:
            break
        with warnings.catch_warnings(action="ignore"):
            if spelling := attempt or guess_datetime_format(left.iloc[0]):
                if attempt in _UNGUESSED and _parsed(left[:20], spelling).isna().all():
                    continue
                dates[left.index] = _parsed(left, spelling)
    values = dates.dt.tz_localize(None).array.take(codes, allow_fill=True)
    return pd.Series(values, column.index, name=column.name)


def not_dates(column: pd.Series, dates: pd.Series) -> pd.Series:
    """Where a column has something that is neither a date nor a gap."""
    return dates.isna() & column.notna() & ~column.isin(["", *GAPS_AMONG_NUMBERS])


def _parsed(cells: pd.Series, spelling: str) -> pd.Series:
    dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True).dt.as_unit("us")
    return dates.where(dates.dt.year > 1)  # A cell with no year is given year 1.


def _distinct(column: pd.Series) -> pd.Series:
    cells = pd.Series(column.dropna().unique()).astype("str").str.strip()
    return cells[~cells.isin(["", *GAPS_AMONG_NUMBERS])]
