"""Reading every piece of a large table, which gives the digests that keys need."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from stackdist.engine.worker.ingesting import ingest
from stackdist.errors import InputError
from stackdist.store.entries import key_of
from stackdist.store.keys import digest
from stackdist.store.store import Store
from stackdist.tables.dataset import Dataset
from stackdist.tables.large import Large
from stackdist.tables.new_rows import TestTable
from stackdist.tables.pieces import Reader, Tally
from stackdist.tables.schema import Schema

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]  # as `map`, on a cluster
_Table = TypeVar("_Table", Dataset, TestTable)


def ingested(table: _Table, schema: Schema, store: Store, on_workers: Mapper | None) -> _Table:
    """Workers put the blocks in the store. Without them, this process only reads each in turn."""
    if not isinstance(large := table.features, Large):
        return table
    source = table.source if isinstance(table, TestTable) else schema.source
    if on_workers:
        store.create()
        store.fitting = True
    read = partial(ingest, store.root if on_workers else None, Reader.of(large, schema), source)
    tally, blocks, blanks = Tally(large, source), [], Counter[str]()
    digests = dict.fromkeys(large.columns, "")
    for piece, found in zip(large.pieces, (on_workers or map)(read, large.pieces), strict=True):
        if found is None and (found := read(piece)) is None:  # Its worker cannot see the file.
            raise InputError(f"{source} was moved while it was being read. Put it back.")
        for block in found:
            tally.add(block.n_rows, block.witness)
            store.spare(key_of(block.entry))
            blocks.append((block.entry, block.n_rows))
            blanks.update(block.blanks)
            digests = {
                name: digest([so_far, block.digests[name]]) for name, so_far in digests.items()
            }
    tally.close()
    return replace(table, features=replace(large, digests=digests, blanks=blanks, blocks=blocks))
