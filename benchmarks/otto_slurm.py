"""The whole Otto job under a real Slurm, and with an S3 store, against the same job run locally.

    STACKDIST_DATA=... python benchmarks/otto_slurm.py

It starts the servers that the tests start, so it needs what `.ci/run` installs, and root.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from tables import arguments

PROJECT = Path(__file__).resolve().parents[1]
sys.path.append(str(PROJECT / "tests"))

from servers import S3_KEYS, STACKDIST, Processes, deployed  # noqa: E402

PORT = 9000  # in the namespace of the Slurm nodes


def submission(words, store):
    job = [*arguments("otto"), "--recipe", "otto-classic", "--store", store, "--out", "out.csv"]
    subprocess.run([*words, *job], check=True, stdout=subprocess.DEVNULL)
    found = pd.read_csv("out.csv", index_col="id")
    Path("out.csv").unlink()
    return found


if __name__ == "__main__":
    os.environ |= S3_KEYS | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PORT}",
        "AWS_REGION": "us-east-1",
    }
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch), Processes() as started:
        for name in ("slurm", "s3"):
            Path(name).mkdir()
        on = started.slurm(Path(scratch, "slurm"))
        started.s3(Path(scratch, "s3"), PORT, on=on)
        elastic = [*on, *STACKDIST, "run", "--cluster", deployed("slurm.toml", **{"2GB": "5GB"})]
        ways = {
            "A batch job": ([*on, "sbatch", "--wait", deployed("slurm.sbatch")], "batch.stack"),
            "--cluster, with an S3 store": (elastic, "s3://bucket/otto"),
        }
        local = submission([*STACKDIST, "run"], "local.stack")
        for name, way in ways.items():
            gap = (submission(*way) - local).abs().max(axis=None, skipna=False)
            print(
                f"{name}: the largest difference in {local.size:,} values is {gap:.2g}", flush=True
            )
