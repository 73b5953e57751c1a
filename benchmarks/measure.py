"""Wall time and peak memory of a command, with every process that it starts."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

STACKDIST, CORES = [sys.executable, "-m", "stackdist"], 2


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def seconds(call, *arguments, **options) -> float:
    began = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - began


def measure(command: Sequence[str | Path], cwd: Path) -> Cost:
    """Run `command`, sampling the summed resident memory of its processes five times a second."""
    start = time.perf_counter()
    process = psutil.Popen([str(word) for word in command], cwd=cwd)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := process.wait(0.2):
                raise subprocess.CalledProcessError(status, process.args)
            break
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, peak)
