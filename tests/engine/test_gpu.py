import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import Probe, make_frame, receipts
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier

from stackdist import InputError, Member
from stackdist.engine.worker.gpu import fit_where_best, present
from stackdist.models import AutoRounds

needs_gpu = pytest.mark.skipif(not present(), reason="needs a GPU, and an XGBoost built for it")


def used_gpu(store):
    facts = [json.loads(each.read_text())["facts"] for each in receipts(store)]
    return [each["gpu"] for each in facts if "gpu" in each]


def test_a_member_uses_a_gpu_just_where_there_is_one_and_keeps_its_key(stack, tmp_path):
    stack([{"xgb": Member(XGBClassifier(n_estimators=5), gpu=True)}])
    assert used_gpu(tmp_path / "store") == [present()] * 3
    assert stack([{"xgb": XGBClassifier(n_estimators=5)}]).fits_run == 0


def test_looking_for_a_gpu_prints_nothing(capfd):
    with ThreadPoolExecutor() as threads:
        assert threads.submit(present.__wrapped__).result() == present()
    assert capfd.readouterr() == ("", "")


def test_a_fit_that_fails_on_the_gpu_is_made_again_on_the_cpu(monkeypatch):
    monkeypatch.setattr("stackdist.engine.worker.gpu.present", lambda: True)
    search = GridSearchCV(booster := XGBClassifier(), {})

    def fit():
        if booster.device == "cuda":
            raise ValueError("All the fits failed")
        return booster.device

    with pytest.warns(UserWarning, match="fitted on the CPU.*All the fits failed"):
        assert fit_where_best(fit, [search], True) == ("cpu", False)


def test_a_member_that_cannot_is_refused(stack):
    with pytest.raises(InputError, match="cannot use a GPU"):
        stack([{"nb": Member(Probe(), gpu=True)}])


@needs_gpu
def test_models_fitted_on_a_gpu_predict_the_same_on_a_machine_without(stack, test, tmp_path):
    members = {
        "short": XGBClassifier(n_estimators=5),
        "long": XGBClassifier(n_estimators=20),
        "stopped": AutoRounds(XGBClassifier(n_estimators=50)),
    }
    run = stack([{name: Member(each, gpu=True) for name, each in members.items()}])
    on_cpu = stack([members], store=tmp_path / "other")
    for name in members:
        np.testing.assert_allclose(
            run.oof_predictions(name).mean(), on_cpu.oof_predictions(name).mean(), atol=0.02
        )
    test.to_csv("new.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-m", "stackdist", "predict", "store", "new.csv", "--out", "out.csv"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "WARNING" not in done.stderr, done.stderr
    np.testing.assert_allclose(pd.read_csv("out.csv")[[*"abc"]], run.test_predictions(), atol=1e-6)


@needs_gpu
def test_a_fit_that_the_gpu_has_no_room_for_is_made_on_the_cpu(stack, tmp_path):
    cupy = pytest.importorskip("cupy")
    member, rows = {"xgb": Member(XGBClassifier(n_estimators=2), gpu=True)}, make_frame(3_000_000)
    stack([member], store=tmp_path / "roomy", cv=6)
    taken = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - (20 << 20))
    try:
        run = stack([member], rows, test=None, cv=2)
    finally:
        cupy.cuda.runtime.free(taken)
    assert used_gpu(tmp_path / "store") == [False] * 2
    assert "fitted on the CPU" in run.members[0].warnings[0]
