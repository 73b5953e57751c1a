"""The manual's examples, page by page and in order, on a small table; and its links.

A block whose first line is `# name.py` or `# name.toml` is that file. Any other recipe is planned.
"""

import contextlib
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import guesses, make_frame

from stackdist.cli import main
from stackdist.cli.arguments import parser

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
JOB = "train.csv --target target --test test.csv"


def examples(page):
    blocks = re.findall(r"^ *```(sh|python|toml)\n(.*?)```", page.read_text(), re.S | re.M)
    found = [(language, textwrap.dedent(code)) for language, code in blocks]
    # Benchmarks take hours, and CI itself runs the installation.
    return [each for each in found if not each[1].startswith(("python benchmarks", "python3 -m"))]


def command(line, client):
    words = shlex.split(line)
    if words[0] == "sbatch":
        words = ["stackdist", "run", *words[2:], "--cluster", words[1]]
    assert words.pop(0) == "stackdist"
    if "--cluster" in words:  # tests/deploy has a Slurm.
        assert (PROJECT / "deploy" / parser().parse_args(words).cluster).exists()
        return
    words = [str(each) for word in words for each in (sorted(Path().glob(word)) or [word])]
    words += ["--scheduler", client.scheduler.address] * (words[0] == "run")
    with contextlib.ExitStack() as stack:
        if words[-2] == ">":
            stack.enter_context(
                contextlib.redirect_stdout(stack.enter_context(Path(words[-1]).open("w")))
            )
            del words[-2:]
        assert main(words) == 0, line


@pytest.fixture(scope="module")
def folder(tmp_path_factory, client):
    """What the pages take for granted: files, and a store with a finished run."""
    rows = make_frame(150).assign(patient=np.arange(150) // 3, day=np.arange(150) % 30)
    with contextlib.chdir(folder := tmp_path_factory.mktemp("docs")):
        for name, their, part in [("train", "oof", rows[:120]), ("test", "test", rows[120:])]:
            part.to_csv(f"{name}.csv", index=False)
            part[["id", "x0"]].to_parquet(f"embeddings_{name}.parquet")
            guesses(part).to_csv(f"their_{their}.csv", index=False)
        rows[120:].drop(columns="target").to_csv("new.csv", index=False)
        pd.DataFrame({"id": rows["id"][120:], "a": 0, "b": 0, "c": 1}).to_csv(
            "sample.csv", index=False
        )
        Path("my_models.py").write_text(
            "from sklearn.neural_network import MLPClassifier as net\nscaled_net = net"
        )
        command(f"stackdist run {JOB}", client)
    return folder


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_a_pages_examples_run(page, folder, client, monkeypatch):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    monkeypatch.delitem(sys.modules, "my_models", raising=False)
    names = {}
    for language, code in examples(page):
        if file := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "toml":
            if "dask_ml" in code:
                pytest.importorskip("dask_ml")
            Path("part.toml").write_text("[[layer]]\n" * ("[[layer]]" not in code) + code)
            command(f"stackdist plan {JOB} --recipe part.toml", client)
        else:
            for line in code.strip().splitlines():
                command(line, client)
    sys.modules.pop("my_models", None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_is_listed_and_its_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
            link
        )


def test_every_command_has_examples_that_it_accepts(capsys):
    names = re.findall(r"^    (\w+)\s", parser().format_help(), re.M)
    assert {"run", "report", "scheduler"} < set(names)
    for name in names:
        with pytest.raises(SystemExit):
            main([name, "--help"])
        lines = re.findall(r"^  stackdist ([^>\n]*)", capsys.readouterr().out, re.M)
        assert {parser().parse_args(shlex.split(line)).command for line in lines} == {name}
