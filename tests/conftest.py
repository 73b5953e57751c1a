import os
import secrets
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import make_frame
from hypothesis import HealthCheck, settings
from servers import S3_KEYS, Processes, free_port, require

from stackdist import Dataset, fit_stack

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# No process of the tests has anyone's real keys, or asks any S3 server but ours.
S3_PORT = free_port()
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
os.environ |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}", "AWS_REGION": "us-east-1"}
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def client():
    """Two real worker processes on loopback, shared by the tests that leave them as they are."""
    environment = dict(os.environ)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        os.environ.clear()
        os.environ.update(environment)
        yield client


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    require("minio", "curl")
    with Processes() as started:
        started.s3(tmp_path_factory.mktemp("s3"), S3_PORT)
        yield


@pytest.fixture
def bucket(s3, client, monkeypatch):
    """A new store's URL. The shared workers were started earlier, and so lack its keys."""
    for name, value in S3_KEYS.items():
        monkeypatch.setenv(name, value)
    return f"s3://bucket/{secrets.token_hex(4)}"


@pytest.fixture
def processes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    with Processes() as started:
        yield started


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def train():
    return make_frame(300)[:240]


@pytest.fixture
def test():
    return make_frame(300)[240:].drop(columns="target")


@pytest.fixture
def stack(client, train, test, tmp_path):
    """`fit_stack` on the small table, with three folds and one store per test."""

    def run(layers, frame=train, **options):
        options = {"test": test, "cv": 3, "store": tmp_path / "store", "client": client} | options
        data = frame if isinstance(frame, Dataset) else Dataset.from_frame(frame, "target")
        return fit_stack(layers, data, progress=False, **options)

    return run


@pytest.fixture
def files(train, test):
    """The small table as files, and the arguments that name them."""
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    sample = pd.DataFrame({"id": test["id"][::-1], "c": 0, "a": 1, "b": 0})
    sample.to_csv("sample.csv", index=False)
    return ["train.csv", "--target", "target", "--test", "test.csv"]


@pytest.fixture
def real_data():
    if "STACKDIST_DATA" not in os.environ:
        pytest.skip("set STACKDIST_DATA to the folder of real tables")
    return Path(os.environ["STACKDIST_DATA"])
