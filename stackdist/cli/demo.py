"""The demo's files: the handwritten digits that ship with scikit-learn."""

from pathlib import Path

from sklearn.datasets import load_digits

from stackdist.errors import InputError, cause
from stackdist.tables.files import replacing


def write_digits(folder: Path) -> tuple[Path, Path]:
    """Write a training and a test table, unless they are there. Every fifth row is held out."""
    rows = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    held_out = rows.index % 5 == 4
    tables = {folder / "train.csv": rows[~held_out], folder / "test.csv": rows[held_out]}
    try:
        folder.mkdir(exist_ok=True)
        for path, table in tables.items():
            if not path.exists():
                with replacing(path) as draft:
                    table.to_csv(draft, index_label="id")
    except OSError as error:
        raise InputError(f"The demo cannot write here. {cause(error)} Change folder.") from error
    train, test = tables
    return train, test
