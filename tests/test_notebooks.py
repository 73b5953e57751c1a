"""Each notebook, run from top to bottom in a real kernel, on small tables."""

from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SMALL = "N_ROWS, N_FEATURES, CLASS_COUNTS = 300, 10, (3, 4)"
SHOWN = {
    "1-first-stack": ["<progress", "15 reused", "a gain of", "<iframe", "loss_without"],
    "2-otto": ["The run before", "id,Class_1,Class_2,Class_3"],
    "3-optimizers": ["image/png", "calibrated_b"],
    "4-team": ["other folds than this run"],
    "5-cluster": ["tls://127.0.0.1", "11 fits run, and 15 reused"],
}


def write_a_small_otto():
    codes = np.arange(200) % 3
    counts = np.random.default_rng(0).poisson(1 + np.eye(3, 5)[codes])
    rows = pd.DataFrame(counts).add_prefix("feat_").reset_index(names="id")
    labels = ["Class_1", "Class_2", "Class_3"]
    Path("otto").mkdir()
    rows.assign(target=np.array(labels)[codes])[:170].to_csv("otto/train.csv", index=False)
    rows[170:].to_csv("otto/test.csv", index=False)
    sample = rows[170:][["id"]].assign(**dict.fromkeys(labels, 0))
    sample.to_csv("otto/sampleSubmission.csv", index=False)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Clear its outputs."
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source = SMALL
    write_a_small_otto()
    NotebookClient(notebook, timeout=240).execute()
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert [text for text in SHOWN[path.stem] if text not in outputs] == []
    assert "Traceback" not in outputs
