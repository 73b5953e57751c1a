"""Real servers for tests, on loopback or in network namespaces of their own."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
STACKDIST = [sys.executable, "-m", "stackdist"]
S3_KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(12)}


def require(*programs, root=False):
    """CI sets STACKDIST_SERVERS, so that nothing is skipped there."""
    lacking = [name for name in programs if not shutil.which(name)]
    if root and not lacking and subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        lacking.append("the right to make namespaces")
    if lacking:
        (pytest.fail if os.environ.get("STACKDIST_SERVERS") else pytest.skip)(f"needs {lacking}")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as ours:
        return ours.getsockname()[1]


def deployed(name, **changes):
    """Copy one of the shipped files here, edited for the Slurm of `Processes`."""
    text = (DEPLOY / name).read_text().replace("ACCOUNT", "ours")
    small = {"PARTITION": "main", "jobs = 8": "jobs = 2", "cores = 16": "cores = 1", "48GB": "2GB"}
    for old, new in (small | changes).items():
        text = text.replace(old, new)
    Path(name).write_text(text)
    return name


def kill_family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()


class Processes(contextlib.ExitStack):
    """Whatever is started here is killed when the block ends."""

    def start(self, *words, **options):
        process = psutil.Popen([str(word) for word in words], **options)
        self.enter_context(process)
        self.callback(kill_family, process)
        return process

    def host(self, *more):
        """The words that run a command on a new host, which has only loopback."""
        setup = "hostname localhost; ip link set lo up; ip addr add 127.0.0.2/8 dev lo"
        shell = ["sh", "-ec", f"{setup}; echo; exec sleep infinity"]
        holder = self.start("unshare", "--net", "--uts", *more, *shell, stdout=subprocess.PIPE)
        assert holder.stdout.readline()
        return ["nsenter", f"--target={holder.pid}", "--net", "--uts", *more]

    def scheduler(self, file, host="127.0.0.1", on=()):
        process = self.start(*on, *STACKDIST, "scheduler", file, "--host", host)
        until(Path(file).exists)
        return process

    def node(self, file, *options, on=()):
        return self.start(*on, *STACKDIST, "worker", file, "--nthreads", "1", *options)

    def s3(self, folder, port, on=()):
        (folder / "bucket").mkdir(exist_ok=True)
        own = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
        own |= dict(zip(["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"], S3_KEYS.values(), strict=True))
        words = [*on, "minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder]
        self.start(*words, env=os.environ | own)
        ready = [
            *on,
            "curl",
            "-sf",
            "--noproxy",
            "*",
            f"http://127.0.0.1:{port}/minio/health/cluster",
        ]
        until(lambda: subprocess.run(ready).returncode == 0)

    def slurm(self, folder, cores=1):
        """Two nodes in a partition `main`. Returns the words that run a command beside them."""
        (folder / "munge.key").write_bytes(secrets.token_bytes(64))
        (folder / "slurm.conf").write_text(_SLURM.format(folder=folder, cores=cores))
        on = [*self.host(), "env", f"SLURM_CONF={folder}/slurm.conf"]
        files = [f"--{each}-file={folder}/munge.{each}" for each in ("key", "pid", "seed")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.start(*on, "munged", "-F", "-f", f"--socket={folder}/munge", *files, **quiet)
        until((folder / "munge").exists)
        self.start(*on, "slurmctld", "-D", **quiet)
        for name in ("one", "two"):
            self.start(*on, "slurmd", "-D", "-N", name, **quiet)

        def ask(*words):
            return subprocess.run([*on, *words], capture_output=True, text=True).stdout

        until(lambda: ask("sinfo", "-h", "-p", "main", "-o", "%D %T") == "2 idle\n")
        self.callback(until, lambda: ask("scancel", "--me") + ask("squeue", "-h") == "")
        return on


_SLURM = """
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=6901 CPUs={cores} RealMemory=6000
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=6902 CPUs={cores} RealMemory=6000
PartitionName=main Nodes=ALL State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""
