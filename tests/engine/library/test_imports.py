import numpy as np
import pandas as pd
import pytest
from helpers import guesses, make_frame, receipts
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

from stackdist import Dataset, InputError, Member, plan_stack

CLASSES = ["a", "b", "c"]


@pytest.fixture
def oof(train):
    return guesses(train)


@pytest.fixture
def theirs():
    return guesses(make_frame(300)[240:], seed=1)


def as_saved(frame, name):
    frame.sample(frac=1, random_state=0)[["c", "id", "a", "b"]].to_csv(name, index=False, sep=";")
    return name


def test_files_are_joined_on_id_and_by_class_name_and_parsed_once(stack, oof, theirs, tmp_path):
    layers = [
        {"nb": GaussianNB(), "team": Member(oof=as_saved(oof, "o"), test=as_saved(theirs, "t"))}
    ]
    run = stack(layers)
    np.testing.assert_allclose(run.oof_predictions("team"), oof[CLASSES], atol=1e-6)
    np.testing.assert_allclose(run.test_predictions("team"), theirs[CLASSES], atol=1e-6)
    assert run.weights["team"] > 0.1
    assert "No fold column came with 'team'" in run.notes[0]
    before = receipts(tmp_path / "store")
    assert stack(layers).fits_run == 0
    assert receipts(tmp_path / "store") == before
    as_saved(guesses(make_frame(300)[:240], seed=5), "o")
    assert stack(layers).fits_run == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.set_index("id"),
        lambda f: f.rename(columns=lambda name: "ID" if name == "id" else f"pred_{name.upper()}"),
        lambda f: f.set_axis([0, 1, 2, "id"], axis=1),
        lambda f: f.assign(id=f.id.astype(float), target="a", label="b"),
        lambda f: f[CLASSES].to_numpy(),
    ],
)
def test_predictions_as_people_keep_them(stack, oof, change):
    run = stack([{"team": Member(oof=change(oof))}], test=None)
    np.testing.assert_allclose(run.oof_predictions(), oof[CLASSES], atol=1e-6)


@pytest.mark.parametrize(("name", "of"), [("pred", "yes"), ("target", "yes"), ("NO", "no")])
def test_one_column_for_two_classes(stack, train, name, of):
    train = train.assign(target=np.where(train.target == "a", "no", "yes"))
    oof = guesses(train, skill=2)
    run = stack([{"m": Member(oof=pd.DataFrame({"id": oof.id, name: oof[of]}))}], train, test=None)
    np.testing.assert_allclose(run.oof_predictions(), oof[["no", "yes"]], atol=1e-6)
    with pytest.raises(InputError, match="far worse than guessing"):
        stack([{"m": Member(oof=oof[["id", "no"]].rename(columns={"no": "p"}))}], train, test=None)


@pytest.mark.parametrize(
    ("kind", "change"),
    [("logits", np.log), ("ranks", pd.DataFrame.rank), ("values", lambda f: 50 * np.log(f) + 7)],
)
def test_other_kinds_become_probabilities_on_one_scale(stack, oof, theirs, kind, change):
    given = [change(frame.set_index("id")) for frame in (oof, theirs)]
    rows = make_frame(300)[240:]
    plain = stack([{"team": Member(oof=oof, test=theirs)}], test=rows).members[0]
    found = stack([{"team": Member(oof=given[0], test=given[1], kind=kind)}], test=rows).members[0]
    margin = 1e-6 if kind == "logits" else 0.1
    assert found.score == pytest.approx(plain.score, abs=margin)
    assert found.test_score == pytest.approx(plain.test_score, abs=margin)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[2:], r"no prediction for 2 of 240 rows \(first ids: 100, 101\)"),
        (lambda f: pd.concat([f, f[:1]]), "duplicate ids: 100"),
        (lambda f: f.drop(columns="id"), "no column 'id'"),
        (lambda f: f.drop(columns="b"), "2 columns of predictions .* 3 classes"),
        (lambda f: f.rename(columns={"b": "z"}), "one column per class"),
        (lambda f: f.assign(a=f.a.mask(f.id == 107)), r"missing .* \(ids 107\)"),
        (lambda f: f.assign(a=f.a.mask(f.id == 107, -0.5)), r"between 0 and 1 .* \(ids 107\)"),
        (lambda f: f.assign(a=f.a + 1), "does not sum to 1 in 240 of 240 rows.* declare its kind"),
        (lambda f: f.assign(a="0,5"), "decimal point"),
        (lambda f: f[CLASSES].to_numpy()[1:], "239 rows and no ids"),
        (lambda f: "absent.csv", "cannot be opened"),
    ],
)
def test_bad_files_are_refused_by_member_and_row(stack, oof, tmp_path, change, message):
    with pytest.raises(InputError, match=f"'team'.*{message}"):
        stack([{"nb": GaussianNB(), "team": Member(oof=change(oof))}], test=None)
    assert not receipts(tmp_path / "store")


def test_test_predictions_must_be_there_for_every_id(stack, oof, theirs):
    with pytest.raises(InputError, match="no predictions for the test table"):
        stack([{"team": Member(oof=oof)}])
    with pytest.raises(InputError, match=r"first ids: 340\). Export one row per test id"):
        stack([{"team": Member(oof=oof, test=theirs[1:])}])


def test_other_folds_are_refused_unless_accepted(stack, oof):
    options = {"cv": KFold(3), "test": None}
    same, other = oof.assign(kfold=9 - oof.index // 80), oof.assign(fold=oof.index % 3)
    assert not stack([{"team": Member(oof=same)}], **options).notes
    with pytest.raises(InputError, match="made on other folds"):
        stack([{"team": Member(oof=other)}], **options)
    run = stack([{"team": Member(oof=other, other_folds=True)}], **options)
    assert "differ from ours" in run.notes[0]


def test_a_leak_is_left_out_and_a_likely_one_is_flagged(stack, train, oof):
    timid_leak = (0.3 + 0.1 * pd.get_dummies(train.target)).assign(id=train.id)
    layer = {"nb": GaussianNB(), "honest": Member(oof=oof), "leak": Member(oof=timid_leak)}
    run = stack([layer], test=None)
    assert list(run.weights) == ["nb", "honest"]
    assert "'leak' is near-perfect, so it is left out as leaked" in run.notes[0]
    assert not any("suspicious" in note for note in run.notes)
    with pytest.raises(InputError, match="which is left out"):
        stack([layer, {"top": Member(GaussianNB(), ["leak"])}], test=None)
    run = stack([{**layer, "leak": Member(oof=timid_leak, trusted=True)}], test=None)
    assert "leak" in run.weights
    run = stack([{**layer, "leak": Member(oof=guesses(train, skill=3))}], test=None)
    assert "'leak' is suspiciously far better" in run.notes[-1]


def test_a_plan_with_imports_writes_nothing(train, test, oof, theirs, tmp_path):
    layers = [{"nb": GaussianNB(), "team": Member(oof=oof, test=theirs[::-1])}]
    steps = plan_stack(layers, Dataset.from_frame(train, "target"), test, store="store")
    assert [step.reason for step in steps] == ["new", "imported", "waits for its inputs"]
    assert not list(tmp_path.iterdir())


def test_values_go_out_and_come_in_and_must_be_on_the_targets_scale(stack, train, test):
    data = Dataset.from_frame(train.assign(x0=train.x0 + 100), "x0", drop="target")
    run = stack([{"ridge": Ridge()}], data)
    oof, rows = run.export("out")
    again = stack([{"theirs": Member(oof=oof, test=rows)}], data)
    assert again.score == pytest.approx(run.score)
    oof, rows = run.oof_predictions(), run.test_predictions()
    for member, message in [
        (Member(oof=np.log(oof), test=np.log(rows)), "on another scale"),
        (Member(oof=oof, test=np.log(rows)), "Put both on the target's scale"),
    ]:
        with pytest.raises(InputError, match=message):
            stack([{"logs": member}], data)


def test_values_on_another_scale_are_refused_again_once_they_are_no_longer_trusted(stack, train):
    data = Dataset.from_frame(train.drop(columns=["id", "target"]), "x0")
    oof = train["x0"].to_numpy() + np.random.default_rng(0).normal(size=len(train))
    files, rows = {"oof": oof, "test": oof[:20] + 1000}, data.features[:20]
    stack([{"theirs": Member(**files, trusted=True)}], data, test=rows)
    with pytest.raises(InputError, match="Put both on the target's scale"):
        stack([{"theirs": Member(**files)}], data, test=rows)
