"""The page in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import guesses, make_frame
from playwright.sync_api import sync_playwright
from rich.cells import cell_len
from servers import require
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from stackdist import Dataset, Member
from stackdist.blend import ClassWeights, ModelWeights
from stackdist.cli import text

ALWAYS = {"gain", "cost", "stack", "weights0", "adds", "likeness", "timeline"}
ODD = ["</script><i>x", "$$a$$ {{7*7}}", "\"'\\ &amp;", "模型 מודל", "constructor", "__proto__"]


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def opened(browser):
    """Opens a file. Any request for another, and any word on the console, fails the test."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))

    def open_(path):
        url = Path(path).resolve().as_uri()
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return page

    yield open_
    page.close()
    assert faults == []


def drawn(page):
    """The charts that have some width, and marks that stand for data."""
    page.wait_for_selector("body[data-drawn]")
    charts = page.locator(".chart").all()
    assert all(chart.locator("svg").bounding_box()["width"] > 300 for chart in charts)
    return {c.get_attribute("id") for c in charts if c.locator("g.role-mark > *").count()}


def column(page, number):
    return page.locator(f"#leaderboard td:nth-child({number})").all_inner_texts()


def test_a_regression_draws_and_sorts(stack, opened):
    frame = make_frame(240)
    members = {f"k{k}": KNeighborsRegressor(k) for k in (2, 10, 100)} | {"a": LinearRegression()}
    run = stack([members], frame.assign(target=30 * frame["x0"] * frame["x1"]), test=None)
    page = opened(run.report().path)
    assert drawn(page) == ALWAYS | {"residuals", "spread"}
    heading = page.locator("#leaderboard th").get_by_text
    heading("member").click()
    assert column(page, 1) == ["a", "blend", "k2", "k10", "k100"]
    scores = sorted(column(page, 3), key=float)
    heading("rmse").click()
    assert column(page, 3) == scores
    heading("rmse").press("Enter")
    assert column(page, 3) == scores[::-1]
    heading("adds").click()
    assert column(page, 1)[-1] == "blend"  # It has none.


def test_many_members_and_classes_are_cut_down_to_what_can_be_read(stack, opened):
    frame = pd.DataFrame({"id": range(800), "x": 0.5, "target": np.arange(800) % 40})
    frame["target"] = "c" + frame["target"].astype(str)
    team = {f"m{n}": Member(oof=guesses(frame, 0.5 + n / 30, n)) for n in range(30)}
    page = opened(stack([team], frame.assign(x=range(800)), test=None).report().path)
    assert drawn(page) == ALWAYS | {"calibration", "confusion"}
    assert len(column(page, 1)) == 31
    assert page.locator("#confusion g.role-mark > path").count() == 30 * 30
    assert "19 more" in page.locator("#stack").text_content()


def test_a_users_text_stays_text(stack, opened):
    frame = make_frame(300, 6)
    frame["target"] = frame["target"].map(dict(zip("abcdef", ODD, strict=True)))
    frame["id"] = [f"<b>{n}</b>" for n in range(300)]
    frame = frame.rename(columns={"target": "<h1>y", "id": "<u>id"})
    members = {name: GaussianNB(var_smoothing=0.1**n) for n, name in enumerate(ODD)}
    top = {"<img src=x>": ClassWeights(), "\x1b[2J": LogisticRegression()}
    layers = [members, top, {"top": ModelWeights()}]
    run = stack(layers, Dataset.from_frame(frame, "<h1>y", "<u>id"), test=None)
    page = opened(run.report().path)
    assert drawn(page) >= ALWAYS
    assert page.locator("h1").all_inner_texts() == ["Predicting <h1>y"]
    assert set(ODD) < set(column(page, 1))
    assert page.locator("#worst th").first.inner_text() == "<u>id"
    assert page.locator("#worst td").first.inner_text().startswith("<b>")
    for chart in ("stack", "adds", "likeness", "confusion"):
        labels = page.locator(f"#{chart} text").all_text_contents()
        assert set(ODD) <= {label.rstrip("\u200b") for label in labels}
    page.locator("#confusion g.role-mark > path").nth(8).hover()
    assert "</script><i>x" in page.locator("#vg-tooltip-element").inner_text()
    assert not page.locator("i, b, u, img").count()

    printed = text.leaderboard(run, "store")
    assert "\x1b" not in printed
    assert all(name in printed for name in ODD)
    assert len({cell_len(line) for line in printed.splitlines()[:10]}) == 1


def test_a_run_and_its_report_show_in_a_notebooks_cell(stack, opened):
    run = stack([{ODD[0]: GaussianNB(), ODD[1]: LogisticRegression()}])
    cell = f'<meta charset="utf-8">{run._repr_html_()}{run.report()._repr_html_()}'
    Path("cell.html").write_text(cell)
    page = opened("cell.html")
    assert {ODD[0], ODD[1]} < set(page.locator(".mathjax_ignore td").all_inner_texts())
    assert drawn(page.frames[1]) >= ALWAYS
