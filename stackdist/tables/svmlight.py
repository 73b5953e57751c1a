"""Sparse tables in svmlight's format: on each line a label, then index:value pairs."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from scipy import sparse

from stackdist.tables.features import as_sparse
from stackdist.tables.streams import reading, suffix, unpacked

_LINE = re.compile(rb"[-+.\deE]+([ \t]+(\d+|qid):\S*)*")


@dataclass(frozen=True)
class SvmlightFile:
    path: Path

    def read(self) -> tuple[sparse.csr_matrix, pd.Series]:
        """The features, with index i in column i, and the labels as typed."""
        from sklearn.datasets import load_svmlight_file

        remedy = "Give each line a label, then index:value pairs in rising order."
        with reading(self.path, remedy, OverflowError), unpacked(self.path) as file:
            content = file.read()
            features, _ = load_svmlight_file(io.BytesIO(content), zero_based=True)
            labels = [each.decode() for each in re.findall(rb"(?m)^[ \t]*([^\s#]+)", content)]
        return as_sparse(features, str(self.path)), pd.Series(labels, dtype="str")


def is_svmlight(path: Path) -> bool:
    if suffix(path) in (".svm", ".svmlight", ".libsvm"):
        return True
    with reading(path, "Check that it was saved whole."), unpacked(path) as file:
        top = file.read(1 << 16)
    top = top[: top.rfind(b"\n") + 1] or top.rpartition(b" ")[0]
    lines = [line for each in top.splitlines() if (line := each.partition(b"#")[0].strip())]
    return all(map(_LINE.fullmatch, lines)) and any(b":" in line for line in lines)
