"""What no real server is at hand for: PBS against stand-in commands, and the containers' files."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml
from servers import DEPLOY, require
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, Member
from stackdist.cli.arguments import parser
from stackdist.engine.cluster.batch_file import read_batch_file

PBS = {
    "qsub": 'cp "$1" job.sh; setsid bash job.sh >/dev/null 2>&1 & echo $!.server',
    "qstat": 'echo "Job id Name User Time Use S Queue"; echo "$1.server stackdist me 0 R q"',
    "qdel": 'echo "$1" > deleted; kill "$1" $(ps -o pid= --ppid "$1")',
}
SMALL = 'system = "pbs"\njobs = 1\ncores = 1\nmemory = "2GB"\nhost = "127.0.0.1"\n'


@pytest.fixture
def pbs(tmp_path, monkeypatch):
    for name, line in PBS.items():
        Path(name).write_text(f"#!/bin/bash\n{line}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    text = (DEPLOY / "pbs.toml").read_text().replace("jobs = 8", "jobs = 1")
    Path("pbs.toml").write_text(text.replace("cores = 16", 'cores = 1\nhost = "127.0.0.1"'))
    return {"client": None, "cluster": "pbs.toml"}


def test_a_pbs_job_is_written_submitted_and_deleted(stack, pbs):
    assert stack([{"nb": GaussianNB()}], **pbs).fits_run == 3
    script = Path("job.sh").read_text()
    for line in ("-q QUEUE", "-A ACCOUNT", "-l select=1:ncpus=1:mem=45GB", "-l walltime=02:00:00"):
        assert f"#PBS {line}\n" in script
    assert "PRIVATE KEY" not in script
    assert Path("deleted").exists()


def test_what_the_jobs_would_lack_is_refused_before_any_is_submitted(stack, pbs):
    with pytest.raises(InputError, match="needs 4 cores"):
        stack([{"nb": Member(GaussianNB(), threads=4)}], **pbs)
    assert not Path("job.sh").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("system = ", "cannot be read"),
        (SMALL.replace("pbs", "slrum"), "Did you mean 'slurm'"),
        (SMALL + 'partition = "a"', "Call it 'queue'"),
        (SMALL + 'waltime = "1"', "Did you mean 'walltime'"),
        (SMALL.replace("jobs = 1", "jobs = 0"), "above zero"),
        (SMALL.replace('"2GB"', '"2"'), "with its unit"),
        (SMALL.replace("cores = 1", ""), "lacks `cores`"),
    ],
)
def test_a_bad_cluster_file_is_refused(text, message):
    Path("cluster.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_batch_file("cluster.toml")


def test_the_compose_file_runs_our_commands_and_publishes_no_port():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    files = {parser().parse_args(services[n]["command"]).file for n in ("scheduler", "worker")}
    assert files == {Path("/keys/scheduler.json")}
    assert not any("ports" in service for service in services.values())
    copies = [line for line in (DEPLOY / "Dockerfile").read_text().splitlines() if "COPY" in line]
    assert all((DEPLOY.parent / name).exists() for line in copies for name in line.split()[1:-1])


def test_compose_and_shellcheck_accept_the_files(monkeypatch):
    require("docker-compose", "shellcheck")
    monkeypatch.setenv("S3_SECRET", "anything")
    subprocess.run(["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "-q"], check=True)
    subprocess.run(["shellcheck", DEPLOY / "slurm.sbatch"], check=True)
