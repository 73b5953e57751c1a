"""How a run spent its time: each worker's jobs, and what was idle or reused."""

import numpy as np
import pandas as pd

from stackdist.report.recorded import Recorded
from stackdist.report.verdict import duration

_COLUMNS = ["worker", "member", "members", "job", "fold", "threads", "began", "ended", "ending"]


def timeline(run: Recorded) -> pd.DataFrame:
    """Times are seconds from the run's start. Folds count from 0, and -1 is the fit on all rows."""
    jobs = pd.DataFrame(run.record["timeline"]["jobs"], columns=_COLUMNS)
    return jobs.astype({"fold": "Int64"}).sort_values("began", ignore_index=True, kind="stable")


def span(jobs: pd.DataFrame) -> float:
    """From the first job to the end of the last."""
    return jobs["ended"].max() - jobs["began"].min() if len(jobs) else 0.0


def idle_share(jobs: pd.DataFrame, run: Recorded) -> float:
    """Of the most cores that the run had, over that span."""
    if not (offered := span(jobs) * (cores := run.record["timeline"]["cores"])):
        return 0.0
    times = np.concatenate([jobs["began"], jobs["ended"]])
    order = times.argsort(kind="stable")
    busy = np.concatenate([jobs["threads"], -jobs["threads"]])[order].cumsum().clip(0, cores)
    return max(0.0, 1 - np.diff(times[order]) @ busy[:-1] / offered)


def spent(jobs: pd.DataFrame, leaderboard: pd.DataFrame, run: Recorded) -> str:
    ran, reused, saved = leaderboard[["fits_run", "fits_reused", "reused_seconds"]].sum()
    reuse = f"{reused:,.0f} fits were reused, which saved {duration(saved)} of CPU time."
    reuse = reuse if reused else "None was reused."
    if jobs.empty:
        return f"No fit ran. {reuse}"
    return (
        f"{ran:,.0f} fits ran in {duration(span(jobs))}, after {duration(jobs['began'].min())} to "
        f"plan and to find workers. The {run.record['timeline']['cores']:,} cores were idle for "
        f"{idle_share(jobs, run):.0%} of that time. {reuse}"
    )
