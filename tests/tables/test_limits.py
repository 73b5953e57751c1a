"""Input past each limit is refused, in a process with little memory and time."""

import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

CAPPED = """
import resource, sys, psutil
from stackdist.cli import commands, main

most = psutil.Process().memory_info().vms + 3 * 10**9  # Threads reserve much of it.
resource.setrlimit(resource.RLIMIT_AS, (most, most))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for words in sys.argv[1:]:
    assert main(["plan", *words.split(), "--target", "y"]) == 2, words
if sys.platform == "linux":  # getrusage would count the parent's peak.
    assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 10**6
"""
ROWS = b"1,0\n2,1\n" * 2**20


def test_each_is_refused_with_its_limit():
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"x,y\n") + gzip.compress(ROWS) * 1000)
    Path("bomb.csv.zst").write_bytes(pa.compress(ROWS, "zstd", asbytes=True) * 100_000)
    with zipfile.ZipFile("bomb.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.infolist()[0].file_size = 10**10
    Path("wide.csv").write_text("y" + ",x" * 10**6 + "\n" + "1," * 10**6 + "1\n")
    Path("line.csv").write_text("y,x\n" + "1,2\n" * 9 + "1," + "a" * 10**7 + "\n2,3\n")
    Path("endless.csv").write_text("a" * 10**7)
    Path("far.svm").write_text("0 1:1\n1 2000000000:1\n")
    np.savetxt("tall.csv", np.arange(200_000).reshape(-1, 2), "%d", ",", header="x,y", comments="")
    Path("one.toml").write_text(
        'cv.class = "sklearn.model_selection.LeaveOneOut"\n'
        '[[layer]]\nm.class = "sklearn.linear_model.Ridge"'
    )
    wanted = {
        "bomb.csv.gz": "over 100 times its size",
        "bomb.csv.zst": "over 100 times its size",
        "bomb.xlsx": "over 100 times its size",
        "wide.csv": "over 100,000 columns",
        "line.csv": "over 4 MB",
        "endless.csv": "over 4 MB",
        "far.svm": "100,000,000 or fewer",
        "tall.csv --folds 90000": "Keep to 2,000",
        "tall.csv --recipe one.toml": "Keep to 2,000",
        "tall.csv --task classification": "limit is 1,000 classes",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *wanted], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = [line for line in done.stderr.splitlines() if line.startswith("stackdist: ")]
    for line, words in zip(said, wanted.values(), strict=True):
        assert words in line
