"""`FittedStack`: a finished run, loaded from its store to predict new rows without a cluster."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stackdist.engine.library.recall import find_run, recalled_test, stored_ids
from stackdist.engine.replay import Replay
from stackdist.errors import InputError, listing, suggestion
from stackdist.store.store import Store
from stackdist.tables.blockwise import by_block
from stackdist.tables.columns import row_ids
from stackdist.tables.decisions import Decision
from stackdist.tables.features import Features
from stackdist.tables.joins import positions
from stackdist.tables.new_rows import TestTable, new_rows
from stackdist.tables.samples import Wish, submission_form
from stackdist.tables.schema import Schema
from stackdist.tables.side import look_up, other_rows
from stackdist.tables.submission import Form

Tables = Mapping[str, Any] | None


class FittedStack:
    """`rows` below are a file, a DataFrame or an array, with the training table's features.

    `tables` gives, by member name, the joined features for ids that the run's own table lacked.
    """

    def __init__(self, store: Store, run: str | None) -> None:
        self._store, self._record = store, find_run(store, run)
        self.schema = Schema.from_json(self._record["schema"])
        self.decision = Decision(**self._record["decision"])
        self._used = [member for member in self._record["members"] if member["used"]]
        self._replays = {
            each["name"]: Replay(each["name"], each["route"], store)
            for each in self._used
            if each["route"]
        }
        # Other tables would be looked through once for each block.
        self._by_block = len(self._replays) == len(self._used) and all(
            each.takes_any_rows for each in self._replays.values()
        )

    @property
    def members(self) -> list[str]:
        """Those that the blend uses. No other is loaded."""
        return [member["name"] for member in self._used]

    def predict(self, rows: Any, tables: Tables = None) -> pd.DataFrame:
        """Probabilities by id and class; or values by id, in a column named after the target."""
        rows = self.read(rows)
        for name in (tables or {}).keys() - {m["name"] for m in self._record["members"]}:
            raise InputError(f"The run has no member {name!r}. {suggestion(name, self.members)}")
        blocks = by_block(rows, self.schema, cut=self._by_block)
        parts = [self._predicted(block, tables or {}) for block in blocks]
        index, columns = row_ids(rows.ids, len(rows)), self.schema.prediction_columns
        return pd.DataFrame(np.concatenate(parts), index, columns, copy=False)

    def predict_labels(self, rows: Any, tables: Tables = None) -> pd.Series:
        """Classes as they were typed, under the thresholds that the run chose for its metric."""
        if self.schema.classes is None:
            raise InputError("A regression has no labels. Call predict.")
        found = self.predict(rows, tables)
        labels = self.schema.classes[self.decision.labels(found.to_numpy())]
        return pd.Series(labels, found.index, name=self.schema.target)

    def read(self, rows: Any, sep: str | None = None, id: str | None = None) -> TestTable:
        if isinstance(rows, TestTable):
            return rows
        return new_rows(self.schema, rows, id, sep, lenient=True, passing=self._by_block)

    def form(self, rows: TestTable, like: str | Path | None) -> Form:
        return submission_form(rows, self.schema, Wish(**self._record["wish"]), like)

    def _predicted(self, rows: TestTable, tables: Mapping[str, Any]) -> np.ndarray:
        width = len(self.schema.prediction_columns)
        found: dict[str, np.ndarray] = {}
        unused = np.full((len(rows), width), 1 / width)  # Its weight is zero.
        features = {m["name"]: self._features(m, rows, tables) for m in self._used}
        for member in self._used:
            name = member["name"]
            if name in self._replays:
                inputs = [found.get(each, unused) for each in member["inputs"]]
                found[name] = self._replays[name].predict(features[name], inputs)
            else:
                found[name] = features[name]
        return found[self.members[-1]]

    def _features(self, member: Mapping[str, Any], rows: TestTable, tables: Mapping) -> Features:
        """What it reads of these rows. For an import, that is its predictions."""
        if not (route := member["route"]):
            return self._imported(member, rows)
        if not route["joined"]:
            return rows.features
        side, name = self._record["joined"][route["table"]], member["name"]
        schema = Schema.from_json(side["schema"])
        if name in tables:
            return look_up(new_rows(schema, tables[name], in_blocks=False), rows.ids, rows.source)
        if changed := self._other_rows(rows):
            verb = "were" if self._test else "may have been"
            raise InputError(
                f"The ids {listing(changed)} {verb} other rows in the run's test table. Give "
                f"member {name!r} the features of these, with --table {name}=FILE."
            )
        features, ids = self._store.entry(side["features"]).table(), self._ids(side["ids"])
        source = f"The table of member {name!r} (which --table {name}=FILE replaces)"
        return look_up(TestTable(features, ids, source), rows.ids, rows.source)

    def _other_rows(self, rows: TestTable) -> list[Any]:
        """A test table in blocks is not compared, so any id that it had is in doubt."""
        if self._test is not None:
            return other_rows(self._test, rows)
        earlier = self._record["test_ids"] and self._ids(self._record["test_ids"])
        if earlier is None or rows.ids is None:
            return []
        return rows.ids[positions(rows.ids, earlier) >= 0].tolist()

    def _imported(self, member: Mapping[str, Any], rows: TestTable) -> np.ndarray:
        if (test := self._test) is not None:
            ids = [row_ids(each.ids, len(each)) for each in (rows, test)]
            found = positions(*ids)
            numbered = [
                TestTable(t.features, i, "") for t, i in zip((rows, test), ids, strict=True)
            ]
            if (found >= 0).all() and not other_rows(numbered[1], numbered[0]):
                return self._store.entry(member["test"]).array()[found]
        raise InputError(
            f"The blend uses {member['name']!r}, which is imported predictions, and so knows only "
            "the run's test rows. Import its predictions for these rows, and pass them to "
            "`stackdist run` as --test; all fits are reused."
        )

    @cached_property
    def _test(self) -> TestTable | None:
        held = self._record["test_table"] not in self._record["blocks"]
        return recalled_test(self._store, self._record) if held else None

    def _ids(self, entry: str) -> pd.Series | None:
        return stored_ids(self._store, entry)[1]
