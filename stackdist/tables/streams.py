"""A file's bytes, whatever it is compressed with. Its name says which."""

import contextlib
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from stackdist.errors import InputError, cause, listing

HEAD_BYTES = 4 << 20  # Also the longest row that can be read.
_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FAULTS = (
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
    packed = path.suffix.lower() in (*_ARROW_CODECS, ".xz", ".zip")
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


def head(file: Any) -> bytes:
    """The first whole lines."""
    top = file.read(HEAD_BYTES)
    end = max(top.rfind(b"\n"), top.rfind(b"\r")) + 1
    return top if len(top) < HEAD_BYTES else top[:end] or top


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
