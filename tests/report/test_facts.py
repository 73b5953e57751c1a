import json
import pickle
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from helpers import Probe, entries_of, flip, guesses, make_frame, make_members, notes
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import STACKDIST, kill_family, until
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from stackdist import Dataset, InputError, Member, Report, StackError
from stackdist.blend import ClassWeights, ModelWeights
from stackdist.cli import main
from stackdist.report.advice import _saving
from stackdist.report.gantt import MOST_BARS, gantt
from stackdist.report.mixing import Mixer

FIRST = {"nb": GaussianNB(), "linear": LogisticRegression(), "knn": KNeighborsClassifier(15)}
VALUES = {"linear": LinearRegression(), "knn": KNeighborsRegressor(), "mean": DummyRegressor()}


def amounts(n_rows=240):
    frame = make_frame(n_rows)
    return frame.assign(target=frame["x0"] * frame["x1"] + frame["x2"])


def without(members, name):
    return {key: each for key, each in members.items() if key != name}


@pytest.mark.parametrize(("members", "frame"), [(FIRST, make_frame(240)), (VALUES, amounts())])
def test_the_loss_without_a_member_is_that_of_a_run_without_it(stack, members, frame):
    run = stack([members], frame, test=None)
    table = Report("store").contributions
    for name in members:
        fewer = stack([without(members, name)], frame, test=None)
        assert table.loc[name, "loss_without"] == pytest.approx(fewer.score, abs=1e-4)
        assert table.loc[name, "adds"] == pytest.approx(fewer.score - run.score, abs=1e-4)
    assert table["adds"].iloc[0] > 2 * table["error"].iloc[0] > 0


@settings(max_examples=15)
@given(st.integers(0, 999), st.booleans())
def test_a_blend_found_by_its_gradient_is_the_optimum_of_all_members(seed, classifies):
    rng = np.random.default_rng(seed)
    members, y = make_members(rng, 200, 25, 3, sharpness=(0.5, 1))
    values = np.column_stack([each[np.arange(200), y] for each in members])
    rows, share, allowed = np.arange(200), rng.random(200), rng.random(25) < 0.8
    mixer = Mixer(values if classifies else values - 0.5, share, [(rows, rows)], classifies)
    found = mixer.weights(allowed, mixer.weights(np.ones(25, bool)))
    X, y = (
        (np.hstack(members)[:, allowed.repeat(3)], y)
        if classifies
        else (values[:, allowed], 0 * y + 0.5)
    )
    best = np.zeros((1, 25))
    best[0, allowed] = ModelWeights().fit(X, y, share).weights_
    assert not found[0, ~allowed].any()
    assert mixer.losses(found, [rows]) == pytest.approx(mixer.losses(best, [rows]), abs=1e-5)


def test_the_tables_agree_with_the_runs_own_predictions(stack, train):
    run = stack([FIRST, {"by_class": ClassWeights()}])
    report, oof, y = run.report(), run.oof_predictions(), train.set_index("id")["target"]
    assert report.path.read_text().startswith("<!doctype html>")
    assert report.verdict == str(run.verdict)
    assert report.leaderboard["score"].to_dict() == {m.name: m.score for m in run.members}
    weights = report.weights.pivot(index="member", columns="class", values="weight")
    np.testing.assert_allclose(weights.loc[list(FIRST)], run.weight_table())
    np.testing.assert_array_equal(report.confusion, confusion_matrix(y, oof.idxmax(axis=1)))
    bins = report.calibration
    right = (oof.idxmax(axis=1) == y).mean()
    assert np.average(bins["observed"], weights=bins["rows"]) == pytest.approx(right)

    def truth(member=None):
        frame = run.oof_predictions(member)
        return pd.Series([frame.loc[id, label] for id, label in y.items()], y.index.astype(str))

    assert list(report.worst_rows.index) == list(truth().nsmallest(20).index)
    nb, knn = (truth(m) - truth(m).groupby(y.to_numpy()).transform("mean") for m in ("nb", "knn"))
    assert report.likeness.loc["nb", "knn"] == pytest.approx(nb.corr(knn))


def test_a_wrong_target_is_named_by_its_id(stack):
    frame = amounts()
    frame.loc[7, "target"] = 99
    stack([VALUES], frame, test=None)
    report = Report("store")
    assert (report.worst_rows.index[0], report.worst_rows["truth"].iloc[0]) == ("107", 99)
    assert any("worst rows, such as '107'" in step for step in report.next_steps)
    assert report.residuals["rows"].sum() == 240
    assert report.confusion.empty


def test_under_rmsle_a_member_counts_by_its_ratios(stack):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(400), "x": rng.random(400), "target": rng.lognormal(5, 2, 400)}
    )
    y, noise = frame["target"], rng.normal(size=400)
    said = {"ratios": y * np.exp(noise / 5), "amounts": np.abs(y + 60 * noise[::-1])}
    members = {n: Member(oof=frame[["id"]].assign(p=p)) for n, p in said.items()}
    for metric, best in [("rmse", "amounts"), ("rmsle", "ratios")]:
        stack([members], frame, test=None, metric=metric)
        assert Report("store").contributions.index[0] == best


def test_one_twin_is_kept(stack):
    twins = {"one": Probe(smoothing=1e-9), "other": Probe(smoothing=2e-9)}
    stack([twins | {"dummy": DummyClassifier()}])
    report = Report("store")
    assert report.contributions.loc[list(twins), "adds"].abs().max() < 1e-6
    assert report.blends.dispensable([["one"], ["other"]]) == ["one"]


def test_a_useless_member_is_to_be_dropped_unless_its_work_is_shared(stack, train):
    noise = Member(RandomForestClassifier(10, max_depth=1), columns=["noise"])
    members = {"knn": FIRST["knn"], "all": KNeighborsClassifier(159), "noise": noise}
    stack([members], train.assign(noise=np.arange(240) % 2), test=None)
    report = Report("store")
    assert (report.leaderboard["predict_seconds"] > 0).all()
    assert any(s.startswith("Take 'noise'") and "time to predict" in s for s in report.next_steps)
    assert _saving(report, ["all"]) is None
    assert _saving(report, ["all", "knn"])


def test_leaks_and_failures_come_first(stack, train):
    leaky = train.assign(hint=train["target"].map(ord))
    stack([FIRST | {"broken": Probe(fault="raise")}], leaky, test=None)
    report = Report("store")
    assert "perhaps a leak: 'hint'" in report.alerts[0]
    assert "'broken' failed on fold" in report.alerts[1]
    assert ["leak" in report.next_steps[0], "'broken'" in report.next_steps[1]] == [True, True]
    stack([FIRST], test=None)
    report = Report("store")
    assert "worse (paired" in report.comparison.sentence
    assert not any("Go back" in step or "leak" in step for step in report.next_steps)


def test_honest_probabilities_keep_to_their_band_under_uneven_weights(stack):
    rng = np.random.default_rng(0)
    chance = rng.random(5000)
    frame = pd.DataFrame({"x": chance, "w": rng.lognormal(0, 2, 5000), "id": range(5000)})
    frame["target"] = (rng.random(5000) < chance).astype(int)
    truth = Member(oof=frame[["id", "x"]])
    stack([{"truth": truth}], Dataset.from_frame(frame, "target", weight="w"), test=None)
    bins = Report("store").calibration
    assert 0.5 < ((bins["observed"] - bins["predicted"]) / bins["error"]).std() < 1.6


def test_very_many_jobs_are_drawn_as_fewer_bars():
    starts = np.arange(6000) // 2
    jobs = pd.DataFrame({"worker": np.arange(6000) % 2, "began": starts, "ended": starts + 1.0})
    jobs = jobs.assign(member="m", members=1, job="fit", fold=0, ending="done")
    bars = pd.DataFrame(gantt(jobs)["data"]["values"])
    assert (len(bars), (bars["ended"] - bars["began"]).sum()) == (MOST_BARS, 6000)


def test_overconfidence_and_a_shifted_test_table_are_pointed_out(stack):
    frame = make_frame(3000)
    copies = frame.assign(**{f"again{n}": frame["x0"] + n * frame["x1"] for n in range(6)})
    shifted = copies[:500].assign(target=copies["target"][:500].to_numpy()[::-1])
    stack([{"nb": GaussianNB()}], copies, test=shifted)
    steps = " ".join(Report("store").next_steps)
    assert ["Calibrated" in steps, "--time or --group" in steps] == [True, True]
    stack([{"linear": LogisticRegression()}], frame[500:], test=frame[:500])
    steps = " ".join(Report("store").next_steps)
    assert "--time or --group" not in steps


def test_changes_since_the_run_before_and_the_time_that_reuse_saved(stack):
    frame, weaker = (
        make_frame(900),
        {"linear": LogisticRegression(C=0.1), "dummy": DummyClassifier()},
    )
    first = stack([FIRST], frame)
    stack([without(FIRST, "knn") | weaker], frame)
    report = Report("store")
    assert report.changes["change"].to_dict() == {
        "linear": "its class or parameters changed",
        "dummy": "new",
        "blend": "its input changed",
        "knn": "gone",
    }
    assert "worse (paired standard error" in report.comparison.sentence
    assert "Go back to the recipe" in report.next_steps[0]
    fits = report.timeline[report.timeline["job"] == "fit"]
    assert fits["member"].value_counts().to_dict() == {"linear": 3, "dummy": 3, "blend": 4}
    assert report.leaderboard.query("reused_seconds > 0").index.tolist() == ["nb"]
    assert "No run had finished" in Report("store", first.name).comparison.sentence
    stack([FIRST], cv=4)
    assert "cannot be compared" in Report("store").comparison.sentence


@pytest.mark.parametrize(
    "options",
    [
        {"cv": TimeSeriesSplit(3), "metric": "accuracy"},
        {"cv": ShuffleSplit(1, test_size=0.4), "metric": "auc"},
        {"nested": True, "metric": log_loss, "keep_models": "none"},
    ],
)
def test_any_folds_and_metric_give_a_page_and_nothing_is_unpickled(
    stack, train, options, monkeypatch
):
    data = Dataset.from_frame(train.assign(w=np.arange(240) % 3), "target", weight="w")
    run = stack([without(FIRST, "knn")], data, **options)
    for module in (pickle, cloudpickle):
        monkeypatch.setattr(module, "loads", None)
    report = Report("store")
    assert report.leaderboard.loc["blend", "score"] == run.score
    assert report.contributions["loss_without"].notna().sum() == 2
    assert 'id="confusion"' in report.html


def test_the_page_does_not_grow_with_the_rows(stack):
    sizes = []
    for n_rows in (2000, 60_000):
        frame = make_frame(n_rows)
        team = {f"m{n}": Member(oof=guesses(frame, 1, n)) for n in range(2)}
        run = stack([team], frame, test=None, store=f"s{n_rows}")
        sizes.append(run.report().path.stat().st_size)
    assert sizes[1] < sizes[0] + 2000 < 2e6


def test_a_killed_run_gives_a_partial_report_until_it_is_resumed(processes, files, client, capsys):
    here = Path.cwd()
    Path("r.toml").write_text(
        '[[layer]]\nnb = { class = "sklearn.naive_bayes.GaussianNB" }\n[[layer]]\n[layer.slow]\n'
        f'class = "helpers.Timed"\nparams = {{ folder = "{here}/m", until = "{here}/go" }}'
    )
    job = ["run", *files, "--recipe", "r.toml", "--folds", "2", "--workers", "1"]
    process = processes.start(*STACKDIST, *job)
    until(lambda: notes("m-began") and Report("stackdist.stack").run.leader)
    kill_family(process)
    assert main(["report", "stackdist.stack", "--out", "partial.html", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["partial"]
    assert "has 2 of its 5 fits. The best member so far is nb" in summary["verdict"]
    assert "Partial" in Path("partial.html").read_text()
    so_far = Report("stackdist.stack").leaderboard
    assert so_far.loc["slow", "state"] == "0 of 3 fits"
    Path("go").touch()
    assert main([*job[:-2], "--scheduler", client.scheduler.address]) == 0
    report = Report("stackdist.stack")
    assert not report.partial
    assert report.leaderboard.loc["nb", "score"] == so_far.loc["nb", "score"]
    assert main(["gc", "stackdist.stack", "--keep-last", "1", "--delete"]) == 0
    assert not list(Path().glob("*/unfinished/*"))


def test_a_stack_that_failed_is_partial_and_a_refused_run_leaves_no_trace(stack, monkeypatch):
    with pytest.raises(StackError):
        stack([{"broken": Probe(fault="raise")}, {"top": LogisticRegression()}])
    report = Report("store")
    assert "No member has a score" in report.html
    assert "no luck" in report.alerts[0]
    run = stack([FIRST])
    monkeypatch.setattr("stackdist.engine.cluster.roster.GATHERING_SECONDS", 0.5)
    with pytest.raises(InputError, match="needs 64 cores"):
        stack([{"large": Member(GaussianNB(var_smoothing=1), threads=64)}])
    assert Report("store").name == run.name


def test_what_has_no_report_is_named(stack, capsys):
    def refusal(*words):
        assert main(["report", *words]) == 2
        return capsys.readouterr().err

    Path("empty").mkdir()
    Path("train.csv").write_text("kept")
    assert "no store at" in refusal("empty")
    assert "not a store, and holds other files" in refusal(sys.prefix)
    stack([FIRST])
    assert "no run named 'last'" in refusal("store", "--run", "last")
    assert "End its name in .html" in refusal("store", "--out", "train.csv")
    assert "not a folder" in refusal("store", "--out", "absent/report.html")
    flip(next(entries_of("store", "oof")[0].glob("*.zarr/c/0/0")))
    assert "is damaged" in refusal("store")
    next(Path("store/runs").iterdir()).unlink()
    assert "holds no run" in refusal("store")
    assert (Path("train.csv").read_text(), list(Path().glob("*.html"))) == ("kept", [])
