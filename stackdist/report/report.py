"""`Report`: a run's facts, what to do about them, and the page that shows both."""

import html
from functools import cached_property
from pathlib import Path

from stackdist import DEFAULT_STORE
from stackdist.errors import InputError, cause
from stackdist.report.advice import next_steps
from stackdist.report.facts import Facts
from stackdist.report.html import page
from stackdist.report.recorded import Recorded
from stackdist.store.store import Store
from stackdist.tables.files import replacing
from stackdist.tables.submission import check_destination


class Report(Facts):
    """Of a store's latest run, finished or not, or of the one named. It unpickles nothing."""

    def __init__(self, store: str | Path = DEFAULT_STORE, run: str | None = None) -> None:
        super().__init__(Recorded(Store(store), run))
        self.path: Path | None = None  # where it was last written

    @cached_property
    def next_steps(self) -> list[str]:
        return next_steps(self)

    @cached_property
    def html(self) -> str:
        """One page, which needs no other file and no network."""
        return page(self, self.next_steps)

    def write(self, path: str | Path | None = None) -> Path:
        path = Path(path or f"report-{self.name}.html").expanduser()
        if path.suffix.lower() not in (".html", ".htm"):  # A slip must not cost a table.
            raise InputError(f"The report is a web page, and {path} is not. End its name in .html.")
        check_destination(path, [])
        try:
            with replacing(path) as draft:
                draft.write_text(self.html, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise InputError(f"{path} cannot be written. {cause(error)} Choose another.") from error
        self.path = path
        return path

    def __repr__(self) -> str:
        return f"<Report of run {self.name}. {self.verdict}>"

    def _repr_html_(self) -> str:
        """In a frame, so that it and the notebook keep their own styles and scripts."""
        style = "width: 100%; height: 80vh; border: 1px solid #ccc"
        source = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'
