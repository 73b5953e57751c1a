"""A file's bytes, whatever it is compressed with. Its name says which."""

import contextlib
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from stackdist.errors import InputError, cause, listing

HEAD_BYTES = 4 << 20  # Also the longest row that can be read.
MOST_UNPACKED, MOST_RATIO = 10**9, 100  # A file may unpack to either.
_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PACKINGS = (*_ARROW_CODECS, ".xz", ".zip")
_ARCHIVES = (".zip", ".npz", ".xlsx", ".xlsm", ".xlsb", ".ods")
_FAULTS = (
    MemoryError,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def suffix(path: Path) -> str:
    """
    >>> suffix(Path("train.SVM.gz"))
    '.svm'
    """
    packed = path.suffix.lower() in PACKINGS
    return (path.with_suffix("") if packed else path).suffix.lower()


def unpacked(path: Path) -> Any:
    """An open binary file."""
    packing = path.suffix.lower()
    if packing == ".xz":
        return lzma.open(path)
    if packing != ".zip":
        return pa.input_stream(path, _ARROW_CODECS.get(packing))
    with zipfile.ZipFile(path) as archive:
        names = [each.filename for each in archive.infolist() if not each.is_dir()]
        names = [name for name in names if not Path(name).name.startswith(".")]
        if len(names) != 1:
            raise InputError(
                f"{path} holds {len(names)} files ({listing(names)}). Unzip it, and name the one "
                "that is the table."
            )
        return archive.open(names[0])


def check_unpacked_size(path: Path) -> None:
    """Before any of it is held: a few megabytes may unpack to more than memory."""
    if path.suffix.lower() in (*PACKINGS, *_ARCHIVES):
        most = max(MOST_UNPACKED, MOST_RATIO * path.stat().st_size)
        if _unpacks_past(path.absolute(), most, path.stat().st_mtime_ns):
            raise InputError(
                f"{path} unpacks to over {most / 1e9:.3g} GB, which is over {MOST_RATIO} times its "
                "size. If that is right, give the table as a plain CSV file, or as Parquet."
            )


def head(file: Any) -> bytes:
    """The first whole lines."""
    top = file.read(HEAD_BYTES)
    if len(top) < HEAD_BYTES:
        return top
    if not (end := max(top.rfind(b"\n"), top.rfind(b"\r")) + 1):
        raise ValueError(f"its first line is over {HEAD_BYTES >> 20} MB long")
    return top[:end]


@lru_cache(maxsize=8)
def _unpacks_past(path: Path, most: int, changed_at: int) -> bool:
    with contextlib.suppress(*_FAULTS, pa.ArrowException):  # Its reader will say what is wrong.
        if path.suffix.lower() in _ARCHIVES:
            with zipfile.ZipFile(path) as archive:
                return sum(each.file_size for each in archive.infolist()) > most
        with unpacked(path) as file:
            sizes = map(len, iter(partial(file.read, HEAD_BYTES), b""))
            return any(total > most for total in accumulate(sizes))
    return False


@contextlib.contextmanager
def reading(path: Path, remedy: str, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_FAULTS, pa.ArrowException, *faults) as error:
        raise InputError(
            f"{path} cannot be read as a table: {cause(error)[:300]} {remedy}"
        ) from error
