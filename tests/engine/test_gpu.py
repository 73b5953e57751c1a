import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import Probe, receipts
from xgboost import XGBClassifier

from stackdist import InputError, Member
from stackdist.engine.worker.gpu import present


def test_a_member_uses_a_gpu_just_where_there_is_one_and_keeps_its_key(stack, tmp_path):
    stack([{"xgb": Member(XGBClassifier(n_estimators=5), gpu=True)}])
    facts = [json.loads(each.read_text())["facts"] for each in receipts(tmp_path / "store")]
    assert [each["gpu"] for each in facts if "gpu" in each] == [present()] * 3
    assert stack([{"xgb": XGBClassifier(n_estimators=5)}]).fits_run == 0


def test_looking_for_a_gpu_prints_nothing(capfd):
    with ThreadPoolExecutor() as threads:
        assert threads.submit(present.__wrapped__).result() == present()
    assert capfd.readouterr() == ("", "")


def test_a_member_that_cannot_is_refused(stack):
    with pytest.raises(InputError, match="cannot use a GPU"):
        stack([{"nb": Member(Probe(), gpu=True)}])
