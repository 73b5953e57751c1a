"""The file that `--cluster` names: which jobs to ask a batch system for."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist.engine.cluster.batch_systems import SYSTEMS, System
from stackdist.engine.needs import as_bytes
from stackdist.errors import InputError, cause, suggestion

_NEEDED = {"system": str, "jobs": int, "cores": int, "memory": str}
_FOR_JOBS = {  # dask-jobqueue's own options
    **dict.fromkeys(("account", "queue", "walltime", "interface", "job_name", "python"), str),
    **dict.fromkeys(("local_directory", "log_directory", "resource_spec", "shebang"), str),
    **dict.fromkeys(("job_extra_directives", "job_directives_skip", "job_script_prologue"), list),
}
_KEYS = {**_NEEDED, "host": str, "shared_temp_directory": str, **_FOR_JOBS}
_KINDS = {str: "text in quotes", int: "a whole number above zero", list: "a list of lines"}


@dataclass(frozen=True)
class BatchFile:
    path: Path
    system: System
    jobs: int  # at most
    cores: int  # of each
    memory: int
    host: str | None  # at which they reach this process
    folder: Path  # that they share with it
    options: dict[str, Any]


def read_batch_file(path: str | Path) -> BatchFile:
    try:
        given = tomllib.loads((path := Path(path).expanduser()).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The cluster file {path} cannot be read. {cause(error)} Give a TOML file like "
            "deploy/slurm.toml. A scheduler's file goes with --scheduler-file."
        ) from error
    for key, value in given.items():
        if key not in _KEYS:
            hint = "Call it 'queue'." if key == "partition" else suggestion(key, _KEYS)
            raise InputError(f"{path} has an unknown key {key!r}. {hint}")
        if type(value) is not _KEYS[key] or (type(value) is int and value < 1):
            raise InputError(f"In {path}, `{key}` must be {_KINDS[_KEYS[key]]}.")
    if missing := [key for key in _NEEDED if key not in given]:
        raise InputError(f"{path} lacks `{missing[0]}`. Give all of {', '.join(_NEEDED)}.")
    if (name := given["system"].lower()) not in SYSTEMS:
        raise InputError(f"In {path}, the system {name!r} is unknown. {suggestion(name, SYSTEMS)}")
    return BatchFile(
        path,
        SYSTEMS[name],
        given["jobs"],
        given["cores"],
        as_bytes(given["memory"], f"In {path}, the memory"),
        given.get("host"),
        Path(given.get("shared_temp_directory", ".")).expanduser().resolve(),
        {key: value for key, value in given.items() if key in _FOR_JOBS},
    )
