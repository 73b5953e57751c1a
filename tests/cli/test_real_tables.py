"""Published tables run from their raw files."""

import json
from pathlib import Path

import pandas as pd
import pytest

from stackdist.cli import main

QUICK = """
[[layer]]
[layer.boost]
class = { classification = "xgboost.XGBClassifier", regression = "xgboost.XGBRegressor" }
params = { n_estimators = 8, max_depth = 4 }
[layer.guess]
class.classification = "sklearn.dummy.DummyClassifier"
class.regression = "sklearn.dummy.DummyRegressor"
"""


@pytest.fixture
def run(client, real_data, capsys):
    def command(folder, words):
        Path("quick.toml").write_text(QUICK)
        words = [str(p) if (p := real_data / folder / w).is_file() else w for w in words.split()]
        options = [
            "--recipe",
            "quick.toml",
            "--folds",
            "2",
            "--scheduler",
            client.scheduler.address,
        ]
        assert main(["run", *words, *options, "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert not any(member["failure"] for member in result["members"])
        return result

    return command


@pytest.mark.parametrize(
    ("folder", "words", "metric"),
    [
        ("otto", "train.csv.gz --target target", "log_loss"),
        ("bank_marketing", "bank-full.csv.gz --target y", "log_loss"),
        ("adult", "adult.data.gz --target -1 --test adult.test.gz", "log_loss"),
        ("ecoli", "ecoli.data --target -1 --sep whitespace", "log_loss"),
        ("letter", "letter-recognition.data --target 0", "log_loss"),
        ("bike_sharing", "hour.csv --target cnt --time dteday", "rmse"),
        ("parkinsons", "parkinsons_updrs.data --target total_UPDRS --group subject#", "rmse"),
        (
            "diabetes_130",
            "diabetic_data.csv.gz --target readmitted --group patient_nbr",
            "log_loss",
        ),
        ("california_housing", "housing.csv --target median_house_value", "rmse"),
        ("mammography", "mammography.csv --target -1", "log_loss"),
        ("a9a", "a9a.gz --test a9a.t.gz", "log_loss"),
        ("wine_quality", "winequality-red.csv --target quality", "log_loss"),
        ("wine_quality", "winequality-red.csv --target quality --task regression", "rmse"),
    ],
)
def test_a_finished_run_that_beats_guessing(run, folder, words, metric):
    result = run(folder, words)
    _, guess, stack = result["members"]
    assert result["metric"] == metric
    assert stack["score"] < guess["score"]
    assert "--test" not in words or stack["test_score"] < guess["test_score"]


def test_airbnb_gets_five_ranked_rows_for_each_id(run, real_data):
    files = "train_users_2.csv.gz --test test_users.csv.gz --like sample_submission_NDF.csv.gz"
    result = run("airbnb", f"{files} --target country_destination --metric ndcg@5")
    ours, sample = map(
        pd.read_csv, [result["submission"], real_data / "airbnb" / files.split()[-1]]
    )
    assert list(ours) == ["id", "country"]
    assert ours.id.tolist() == sample.id.repeat(5).tolist()
    assert not ours.duplicated().any()
    assert "'date_first_booking'" in result["notes"][0]
    assert 0.81 < result["score"] < 0.85


@pytest.mark.parametrize(
    ("folder", "sample", "target", "form"),
    [
        ("titanic", "gender_submission.csv", "Survived", "labels"),
        ("house_prices", "sample_submission.csv", "SalePrice", "values"),
    ],
)
def test_a_submission_has_its_samples_form(run, real_data, folder, sample, target, form):
    result = run(folder, f"train.csv --target {target} --test test.csv --like {sample}")
    ours, theirs = pd.read_csv(result["submission"]), pd.read_csv(real_data / folder / sample)
    assert result["form"] == form
    pd.testing.assert_series_equal(ours.dtypes, theirs.dtypes)
    assert ours.iloc[:, 0].equals(theirs.iloc[:, 0])
    assert ours[target].corr(theirs[target]) > 0.2
