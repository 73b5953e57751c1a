"""The columns that say how rows count and how they may be split: weights, groups and time."""

import numpy as np
import pandas as pd

from stackdist.errors import InputError
from stackdist.tables.columns import check_filled, first_text, folded, numbers_in, row_numbers
from stackdist.tables.dates import day_first, looks_like_dates, not_dates, parse_dates


def group_codes(column: pd.Series, source: str) -> np.ndarray:
    """Spellings such as `Ann` and `ann`, or `7` and `7.0`, are one group, to be safe."""
    check_filled(column, "group", source, "Give every row a group, its own if it has none.")
    codes, names = pd.factorize(column)
    if column.dtype.kind not in "biufM":
        plain = names.map(folded).str.replace(r"^0*(\d+?)(\.0+)?$", r"\1", regex=True)
        codes = pd.factorize(plain)[0][codes]
    return codes


def time_ranks(column: pd.Series, source: str) -> np.ndarray:
    values = column
    if column.dtype.kind not in "iufMm" and (values := numbers_in(column)) is None:
        values = parse_dates(
            column, day_first(column, source) if looks_like_dates(column) else None
        )
        if (odd := not_dates(column, values)).any():
            raise InputError(
                f"The time column {column.name!r} of {source} holds {column[odd].iloc[0]!r}, which "
                f"is neither a number nor a date (rows {row_numbers(odd)}). Save dates as "
                "2024-12-31."
            )
    elif values.dtype.kind == "f" and values.between(1, 13).all():
        years = (values % 1 * 10_000).round(6)  # 03.2014 is a month, and reads as a number.
        if years.isin(range(1900, 2100)).all():
            values = years * 12 + values // 1
    check_filled(values, "time", source, "Give every row a time, or remove those rows.")
    return pd.factorize(values, sort=True)[0]


def weight_values(column: pd.Series, source: str) -> np.ndarray:
    what, remedy = f"The weight column {column.name!r} of {source}", "Give each row zero or more."
    if (numbers := numbers_in(column)) is None:
        raise InputError(f"In {source}, the weight {first_text(column)}. {remedy}")
    check_filled(numbers, "weight", source, remedy)
    if (wrong := (numbers < 0) | np.isinf(numbers)).any():
        raise InputError(f"{what} is negative or infinite in rows {row_numbers(wrong)}. {remedy}")
    if not numbers.any():
        raise InputError(f"{what} is zero in all rows. Give some a positive weight.")
    return numbers.to_numpy(float)
