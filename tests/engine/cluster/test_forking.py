"""The command's local workers are forked. A member must not be able to tell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import notes

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="workers are spawned here"
)
WITNESS = """
import json, multiprocessing, os, resource, tempfile, time
import numpy as np, psutil
from helpers import note
from sklearn.naive_bayes import GaussianNB

class Witness(GaussianNB):
    def fit(self, X, y):
        time.sleep(0.3)
        print("chatter", flush=True)
        seen = {
            "parent": " ".join(psutil.Process().parent().cmdline()),
            "draw": np.random.random(),
            "temporary": tempfile.gettempdir(),
            "files": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
            "zone": time.tzname[0],
            "start": multiprocessing.get_start_method(),
            "paths": [os.environ.get(name) for name in ("PYTHONPATH", "PYTHONSAFEPATH")],
        }
        note(os.environ["NOTES"], json.dumps(seen))
        return super().fit(X, y)
"""
RECIPE = """
[[layer]]
witness = { class = "witness.Witness" }
"""
TESTS = str(Path(__file__).parents[2])


@pytest.fixture
def run(files, tmp_path):
    Path("witness.py").write_text(WITNESS)

    def run(more="", **variables):
        Path("recipe.toml").write_text(RECIPE + more)
        variables |= {"PYTHONPATH": TESTS, "NOTES": str(tmp_path / "notes")}
        few_files = ["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh"]
        command = [*few_files, Path(sys.executable).with_name("stackdist"), "run", *files, "--json"]
        done = subprocess.run(
            [*command, "--recipe", "recipe.toml", "--workers", "2"],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        failed = {m["name"] for m in json.loads(done.stdout)["members"] if m["failure"]}
        return failed, [json.loads(each) for each in notes("notes")]

    return run


def test_forked_workers_are_like_spawned_ones_and_come_back_after_a_crash(run):
    Path("random.py").write_text("raise SystemExit('the current folder hid a library')")
    failed, fits = run("""
dies = { class = "helpers.Probe", params = { fault = "segfault" } }
hangs = { class = "helpers.Probe", params = { fault = "hang" }, timeout = 1 }
""")
    assert failed == {"dies", "hangs"}
    assert len({fit["draw"] for fit in fits}) == len(fits) >= 5
    for fit in fits:
        assert "forkserver" in fit["parent"]
        assert Path(fit["temporary"]).name.startswith("stackdist-")
        assert (fit["start"], fit["paths"]) == ("spawn", [TESTS, None])
        assert fit["files"] > 256


def test_workers_are_spawned_where_the_temporary_folder_is_too_deep_for_a_socket(run, tmp_path):
    (deep := tmp_path / ("d" * 120)).mkdir()
    failed, fits = run(TMPDIR=str(deep))
    assert not failed
    assert len(fits) == 5


def test_workers_start_with_the_variables_that_a_members_module_sets(run):
    Path("witness.py").write_text(WITNESS + "os.environ['TZ'] = 'JST-9'")
    assert {fit["zone"] for fit in run()[1]} == {"JST"}
