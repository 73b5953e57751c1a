"""`stackdist run` with the default recipe on fifteen published tables, from their raw files."""

import json
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import measure

JOBS = {
    "otto": "train.csv.gz --target target --test test.csv.gz --like sampleSubmission.csv.gz",
    "airbnb": "train_users_2.csv.gz --target country_destination --test test_users.csv.gz "
    "--like sample_submission_NDF.csv.gz --metric ndcg@5",
    "titanic": "train.csv --target Survived --test test.csv --like gender_submission.csv "
    "--metric accuracy",
    "house_prices": "train.csv --target SalePrice --test test.csv --like sample_submission.csv "
    "--metric rmsle",
    "bank_marketing": "bank-full.csv.gz --target y",
    "adult": "adult.data.gz --target -1 --test adult.test.gz",
    "ecoli": "ecoli.data --target -1 --sep whitespace",
    "letter": "letter-recognition.data --target 0",
    "bike_sharing": "hour.csv --target cnt --time dteday --drop casual,registered",
    "parkinsons": "parkinsons_updrs.data --target total_UPDRS --group subject# --drop motor_UPDRS",
    "diabetes_130": "diabetic_data.csv.gz --target readmitted --group patient_nbr",
    "california_housing": "housing.csv --target median_house_value",
    "mammography": "mammography.csv --target -1",
    "a9a": "a9a.gz --test a9a.t.gz",
    "wine_quality": "winequality-red.csv --target quality",
}


def arguments(name):
    data = Path(os.environ["STACKDIST_DATA"]).resolve() / name
    return [str(data / w) if (data / w).is_file() else w for w in JOBS[name].split()]


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        words = arguments(name)
        command = shlex.join([sys.executable, "-m", "stackdist", "run", *words, "--json"])
        with TemporaryDirectory() as folder:
            cost = measure(["sh", "-c", f"{command} > run.json 2> log"], Path(folder))
            run = json.loads(Path(folder, "run.json").read_text())
        failed = [member["name"] for member in run["members"] if member["failure"]]
        figures = f"{run['score']:.5g} | {cost.seconds:.0f} | {cost.peak_bytes / 1e9:.1f}"
        print(f"| {name} | {run['metric']} | {figures} |", *failed, flush=True)
