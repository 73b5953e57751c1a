"""What this process may use, which may be far less than the machine has."""

import os
from pathlib import Path

import psutil
from dask.system import cpu_count

# Slurm's, PBS Pro's, Torque's, LSF's and Grid Engine's.
_CORES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "NSLOTS")


def usable_cores() -> int:
    """By affinity, cgroups and the batch system."""
    names = [*_CORES, *["NCPUS"] * ("PBS_JOBID" in os.environ)]
    return min([cpu_count(), *filter(None, map(_number, names))])


def usable_memory() -> int:
    """In bytes, by cgroups and Slurm."""
    cpus = _number("SLURM_CPUS_ON_NODE") or 1
    megabytes = _number("SLURM_MEM_PER_NODE"), _number("SLURM_MEM_PER_CPU") * cpus
    limits = [*_cgroup_limits(), *(each << 20 for each in megabytes if each)]
    return min([psutil.virtual_memory().total, *limits])


def has_gpu() -> bool:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return visible not in ("", "-1", "NoDevFiles")
    return any(Path("/dev").glob("nvidia[0-9]*"))


def _cgroup_limits(
    own: Path = Path("/proc/self/cgroup"), top: Path = Path("/sys/fs/cgroup")
) -> list[int]:
    """Of this process's group and all above it. Dask would read only the top one's."""
    files = []
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
        groups = [inner := Path(group.lstrip("/")), *inner.parents]
        files += [top / controllers / each / name for each in groups] if name else []
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(each) for each in limits if each.isdecimal()]


def _number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0
