import numpy as np
import pytest
from helpers import make_frame
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier, callback, collective

from stackdist import InputError, Member
from stackdist.engine import describing
from stackdist.engine.describing import distributes

FIRST = {"nb": GaussianNB(), "knn": KNeighborsClassifier(15)}


class NoteWorld(callback.TrainingCallback):
    """Notes how many workers train together. With `die`, one of them crashes, once."""

    def __init__(self, folder, die=False):
        self.folder, self.die = folder, die

    def after_iteration(self, model, epoch, evals_log):
        import os

        self.folder.mkdir(exist_ok=True)
        (self.folder / f"world{collective.get_world_size()}").touch()
        if self.die and collective.get_rank() == 1 and not (self.folder / "died").exists():
            (self.folder / "died").touch()
            os._exit(1)
        return False


def top(folder, distributed, die=False):
    model = XGBClassifier(n_estimators=10, max_depth=2, callbacks=[NoteWorld(folder, die)])
    return [FIRST, {"top": Member(model, distributed=distributed)}]


def seen(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_either_way_can_be_forced_and_they_agree(stack, tmp_path, n_classes):
    frame = make_frame(1200, n_classes).sort_values("target")
    options = {"frame": frame, "test": frame[::9].drop(columns="target")}
    single = stack(top(tmp_path / "single", False), **options)
    spread = stack(top(tmp_path / "spread", True), **options)
    assert (seen(tmp_path / "single"), seen(tmp_path / "spread")) == (["world1"], ["world2"])
    assert spread.fits_run == 4
    assert spread.score == pytest.approx(single.score, abs=0.02)
    assert np.abs(spread.test_predictions() - single.test_predictions()).mean().max() < 0.03
    assert stack(top(tmp_path / "spread", True), frame, test=frame[:7]).fits_run == 0


def test_size_chooses(stack, tmp_path, monkeypatch):
    assert not distributes(60_000, 72)
    assert distributes(10_000_000, 72)
    stack(top(tmp_path / "small", None))
    monkeypatch.setattr(describing, "DISTRIBUTED_FROM_CELLS", 240 * 6)
    stack(top(tmp_path / "large", None))
    assert (seen(tmp_path / "small"), seen(tmp_path / "large")) == (["world1"], ["world2"])


def test_training_is_tried_again_when_a_worker_dies(stack, tmp_path):
    run = stack(top(tmp_path / "notes", True, die=True), client=None, workers=2)
    assert "died" in seen(tmp_path / "notes")
    assert run.score < 1


@pytest.mark.parametrize("options", [{"booster": "gblinear"}, {"tree_method": "exact"}])
def test_what_workers_cannot_train_together_is_refused(stack, options):
    with pytest.raises(InputError, match="cannot be distributed"):
        stack([FIRST, {"top": Member(XGBClassifier(**options), distributed=True)}])
