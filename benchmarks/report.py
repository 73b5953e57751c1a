"""The time and size of `stackdist report`, as a whole process.

python benchmarks/report.py STORE...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import measure

if __name__ == "__main__":
    for store in sys.argv[1:]:
        with TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            words = [
                sys.executable,
                "-m",
                "stackdist",
                "report",
                Path(store).resolve(),
                "--out",
                page,
            ]
            cost = measure(words, Path(folder))
            size = f"{page.stat().st_size / 1e6:.2f} MB"
        print(f"{store}: {cost.seconds:.1f} s, {size}, peak {cost.peak_bytes / 1e9:.2f} GB")
