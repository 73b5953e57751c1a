"""A store's files in an S3 bucket, with the same methods as a `Folder`.

Each process finds its own keys, as any AWS program does. None is ever held or passed on here.
"""

import contextlib
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TypeVar

from pyarrow import fs

REQUESTS = 16  # at a time
CONNECT_SECONDS, SILENCE_SECONDS, ATTEMPTS = 4, 5, 4
PATIENT_SECONDS = 60  # with a server that has answered before
_Answer = TypeVar("_Answer")


class Bucket:
    def __init__(self, url: str) -> None:
        self._base = url.removeprefix("s3://")
        self._s3, self._answered = _connect(SILENCE_SECONDS, ATTEMPTS), False

    def read(self, name: str) -> bytes:
        def get(s3: fs.S3FileSystem) -> bytes:
            with s3.open_input_file(self._path(name)) as file:
                return file.read()

        return self._ask(get)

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
            remove = (
                fs.S3FileSystem.delete_file
                if self._info(name).is_file
                else fs.S3FileSystem.delete_dir
            )
            self._ask(lambda s3: remove(s3, self._path(name)))

    def times(self, folder: str) -> dict[str, float]:
        """When each file in it was written, by the server's clock."""
        return {self._name(f): f.mtime_ns / 1e9 for f in self._list(folder, False) if f.is_file}

    def _put(self, file: tuple[str, bytes]) -> None:
        def put(s3: fs.S3FileSystem) -> None:
            with s3.open_output_stream(self._path(file[0]), compression=None) as stream:
                stream.write(file[1])

        self._ask(put)

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._path(folder), allow_not_found=True, recursive=recursive)
        return self._ask(lambda s3: s3.get_file_info(selector))

    def _info(self, name: str) -> fs.FileInfo:
        return self._ask(lambda s3: s3.get_file_info(self._path(name)))

    def _ask(self, request: Callable[[fs.S3FileSystem], _Answer]) -> _Answer:
        """A wrong address is reported in seconds. A busy server is given more time than that."""
        s3, last_try = self._s3, time.monotonic() + PATIENT_SECONDS
        while True:
            try:
                answer, self._answered = request(s3), True
                return answer
            except OSError as error:
                final = isinstance(error, FileNotFoundError) or "ACCESS_DENIED" in str(error)
                if final or not self._answered or time.monotonic() > last_try:
                    raise
            time.sleep(1)
            s3 = self._patient

    @cached_property
    def _patient(self) -> fs.S3FileSystem:
        return _connect(PATIENT_SECONDS, attempts=1)

    def _path(self, name: str) -> str:
        return f"{self._base}/{name}".rstrip("/")

    def _name(self, found: fs.FileInfo) -> str:
        return found.path.removeprefix(f"{self._base}/")


def _connect(silence_seconds: float, attempts: int) -> fs.S3FileSystem:
    return fs.S3FileSystem(
        endpoint_override=os.environ.get("AWS_ENDPOINT_URL") or None,
        connect_timeout=CONNECT_SECONDS,
        request_timeout=silence_seconds,
        retry_strategy=fs.AwsStandardS3RetryStrategy(attempts),
        allow_delayed_open=True,  # A small file is then one request, and not three.
    )
