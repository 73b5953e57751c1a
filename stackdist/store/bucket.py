"""A store's files in an S3 bucket, with the same methods as a `Folder`.

Each process finds its own keys, as any AWS program does. None is ever held or passed on here.
"""

import contextlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import PurePosixPath

from pyarrow import fs

REQUESTS = 16  # at a time
CONNECT_SECONDS, SILENCE_SECONDS, ATTEMPTS = 4, 5, 4


class Bucket:
    def __init__(self, url: str) -> None:
        self._base = url.removeprefix("s3://")
        self._s3 = fs.S3FileSystem(
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL") or None,
            connect_timeout=CONNECT_SECONDS,
            request_timeout=SILENCE_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
            allow_delayed_open=True,  # A small file is then one request, and not three.
        )

    def read(self, name: str) -> bytes:
        with self._s3.open_input_file(self._path(name)) as file:
            return file.read()

    def write(self, files: Mapping[str, bytes]) -> None:
        """The last appears whole, and only once the others are there."""
        *others, last = files.items()
        with ThreadPoolExecutor(REQUESTS) as pool:
            list(pool.map(self._put, others))
        self._put(last)

    def exists(self, name: str) -> bool:
        return self._info(name).type != fs.FileType.NotFound

    def glob(self, pattern: str) -> list[str]:
        parts = pattern.split("/")
        fixed = list(takewhile(lambda part: not set(part) & set("*?["), parts[:-1]))
        names = map(self._name, self._list("/".join(fixed), len(parts) - len(fixed) > 1))
        return sorted({name for name in names if PurePosixPath(f"/{name}").match(f"/{pattern}")})

    def top(self) -> list[str]:
        """Raises OSError if this cannot be a store."""
        names, bucket = self.glob("*"), self._base.partition("/")[0]
        absent = False
        with contextlib.suppress(OSError):  # Keys may be good for only a part of the bucket.
            absent = not names and self._s3.get_file_info(bucket).type == fs.FileType.NotFound
        if absent:
            raise FileNotFoundError(f"there is no bucket {bucket!r}")
        return names

    def size(self, name: str = "") -> int:
        found = self._list(name, True) or [self._info(name)]
        return sum(each.size for each in found if each.is_file)

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            remove = self._s3.delete_file if self._info(name).is_file else self._s3.delete_dir
            remove(self._path(name))

    def times(self, folder: str) -> dict[str, float]:
        """When each file in it was written, by the server's clock."""
        return {self._name(f): f.mtime_ns / 1e9 for f in self._list(folder, False) if f.is_file}

    def _put(self, file: tuple[str, bytes]) -> None:
        with self._s3.open_output_stream(self._path(file[0]), compression=None) as stream:
            stream.write(file[1])

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._path(folder), allow_not_found=True, recursive=recursive)
        return self._s3.get_file_info(selector)

    def _info(self, name: str) -> fs.FileInfo:
        return self._s3.get_file_info(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._base}/{name}".rstrip("/")

    def _name(self, found: fs.FileInfo) -> str:
        return found.path.removeprefix(f"{self._base}/")
