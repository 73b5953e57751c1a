"""Stores that earlier versions wrote. Never make an archive again: add one for each new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from stackdist import Member, Report, load
from stackdist.cli import main


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("format-*.tar.gz")))
def test_it_opens_whole(archive, stack, capsys):
    shutil.unpack_archive(archive, filter="data")
    written = pd.read_csv("submission.csv", index_col="id").to_numpy()
    assert load("store").predict("test.csv").to_numpy() == pytest.approx(written, abs=1e-6)
    assert set(Report("store").contributions.index) == {"nb", "knn"}
    assert main(["report", "store"]) == main(["export", "store", "--out", "files"]) == 0
    assert main(["gc", "store"]) == 0
    assert "delete 0 entries" in capsys.readouterr().out
    run = stack([{"all": Member(stored="*")}], pd.read_csv("train.csv"), test="test.csv", cv=2)
    assert [member.name for member in run.members] == ["knn", "nb", "team", "blend"]
