"""The task that takes one piece of a large table into the store, block by block."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from stackdist.engine import ingredients
from stackdist.store.entries import commit, find
from stackdist.store.keys import column_digest, digest
from stackdist.store.root import Root
from stackdist.tables.columns import blank
from stackdist.tables.pieces import Reader, RowGroups, frames


@dataclass(frozen=True)
class Block:
    entry: str
    n_rows: int
    witness: str
    digests: dict[str, str]  # by column
    blanks: dict[str, int]


def ingest(root: Root | None, reader: Reader, source: str, piece: Any) -> list[Block] | None:
    """Without a `root` it writes nothing. None means that the file is not on this machine."""
    if isinstance(piece, RowGroups) and not piece.path.exists():
        return None
    blocks = []
    for frame in frames(piece):
        features, witness = reader.block(frame, f"a block of {source}")
        digests = {name: digest(column_digest(column)) for name, column in features.items()}
        key = ingredients.of_block(digest(list(digests.items())))
        entry = root and (find(root, digest(key)) or commit(root, key, {}, table=features))
        blanks = {name: int(blank(column).sum()) for name, column in features.items()}
        blocks.append(Block(entry.name if entry else "", len(features), witness, digests, blanks))
    pa.default_memory_pool().release_unused()
    return blocks
