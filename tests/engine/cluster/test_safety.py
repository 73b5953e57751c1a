import gc
import os
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from cryptography import x509
from distributed import Client
from distributed.security import Security
from servers import STACKDIST, until
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError
from stackdist.cli import main
from stackdist.engine.cluster import attached
from stackdist.engine.cluster.keys import new_key
from stackdist.engine.cluster.local import local_client


def test_a_local_cluster_is_private_and_leaves_nothing_behind():
    us, environment = psutil.Process(), dict(os.environ)
    before = us.net_connections()
    with local_client(cores=2, most_jobs=9) as own:
        workers = [psutil.Process(pid) for pid in own.run(os.getpid).values()]
        sockets = [each for process in [us, *workers] for each in process.net_connections()]
        listening = {
            each.laddr for each in sockets if each.status == "LISTEN" and each not in before
        }
        assert {each.ip for each in listening} == {"127.0.0.1"}

        address, stranger = own.scheduler.address, Security.temporary()
        stranger.tls_ca_file = own.security.tls_ca_file  # It trusts us, and lacks only the key.
        for target, security in [(address, stranger), (address.replace("tls", "tcp"), None)]:
            with pytest.raises(OSError):
                Client(target, security=security, timeout=1, set_as_default=False)
            gc.collect()  # That client, which could otherwise be closed inside another's lock.
        nannies = own.run(lambda dask_worker: dask_worker.nanny)
        assert all(each.startswith("tls://") for each in [*nannies, *nannies.values()])
        pages = own.run(lambda dask_worker: dask_worker.http_server.port).values()
        for port in [
            *pages,
            own.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.port),
        ]:
            ask = ["curl", "-s", "--noproxy", "*", f"http://127.0.0.1:{port}/health"]
            assert "404" in subprocess.check_output(ask, text=True)
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)
    assert dict(os.environ) == environment


def test_a_scheduler_lets_in_only_those_who_can_read_its_file(processes, stack, monkeypatch):
    scheduler, file = processes.scheduler("cluster.json"), Path("cluster.json")
    node = processes.node(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stack([{"nb": GaussianNB()}], client=file).fits_run == 3
    address = attached.read_scheduler_file(file)[0]
    monkeypatch.setattr(attached, "CONNECT_SECONDS", 1)
    for keyless in (address, address.replace("tls", "tcp")):
        with pytest.raises(InputError, match="pass its --scheduler-file"):
            stack([{"nb": GaussianNB()}], client=keyless, store="other")
    scheduler.terminate()
    assert (scheduler.wait(30), node.wait(30), file.exists()) == (0, 0, False)


def test_a_scheduler_overwrites_no_other_file(capfd):
    Path("notes.json").write_text("[1]")
    assert main(["scheduler", "notes.json", "--host", "127.0.0.1"]) == 2
    assert "would be lost" in capfd.readouterr().err
    assert Path("notes.json").read_text() == "[1]"


def test_a_worker_with_no_scheduler_says_so(processes, monkeypatch):
    processes.scheduler("cluster.json").kill()
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    for file, message in {
        "cluster.json": "cannot join",
        "absent.json": "no scheduler file",
    }.items():
        words = ["worker", file, "--nthreads", "1", "--death-timeout", "0.1"]
        node = processes.start(*STACKDIST, *words, stderr=subprocess.PIPE, text=True)
        until(lambda node=node: node.poll() is not None)
        assert (node.returncode, message in node.stderr.read()) == (2, True)


def test_a_key_holds_for_a_node_whose_clock_is_behind():
    cert = x509.load_pem_x509_certificate(new_key().tls_ca_file.encode())
    assert cert.not_valid_before_utc < datetime.now(UTC) - timedelta(days=1)


def test_workers_start_under_a_low_limit_on_open_files():
    script = (
        "import resource as r; from stackdist.engine.cluster.local import local_client\n"
        "r.setrlimit(r.RLIMIT_NOFILE, (24, r.getrlimit(r.RLIMIT_NOFILE)[1]))\n"
        "with local_client(2, 2) as client: assert len(client.nthreads()) == 2"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
