"""How far a run has come, counted in fits: one member on one fold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    done: int
    reused: int
    running: int
    total: int
    cores: int
    seconds_left: float | None
    remark: str = ""  # what the run is waiting for
    longest: str = ""  # the job that has been running longest, once that is long
    unit: str = "fits"
