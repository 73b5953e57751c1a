"""`scheduler` and `worker`: the parts of a cluster that outlives a run, or spans machines."""

import contextlib
import sys
import time
from argparse import Namespace

from stackdist.engine.cluster.keys import read_scheduler_file, write_scheduler_file
from stackdist.engine.cluster.node import node
from stackdist.engine.cluster.resources import usable_cores, usable_memory
from stackdist.engine.cluster.scheduler import own_scheduler
from stackdist.engine.needs import as_bytes
from stackdist.errors import InputError, cause

_POLL_SECONDS = 0.2


def scheduler(args: Namespace) -> None:
    with contextlib.suppress(InputError):
        if args.file.exists() and read_scheduler_file(args.file):
            args.file.unlink()  # An earlier scheduler's, which a worker must not read.
    if args.file.exists():
        raise InputError(f"{args.file} is not a scheduler file, and would be lost. Name another.")
    with own_scheduler(args.host, args.interface, args.port) as started:
        try:
            write_scheduler_file(args.file, started.scheduler_address, started.security)
        except OSError as error:
            raise InputError(f"{args.file} cannot be written. {cause(error)}") from error
        print(
            f"Scheduler at {started.scheduler_address}; its key is in {args.file}", file=sys.stderr
        )
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(_POLL_SECONDS)
        args.file.unlink(missing_ok=True)


def worker(args: Namespace) -> None:
    cores = args.nthreads or usable_cores()
    memory = as_bytes(args.memory_limit, "--memory-limit") if args.memory_limit else usable_memory()
    while not args.file.exists() and time.monotonic() < args.began + args.death_timeout:
        time.sleep(_POLL_SECONDS)
    address, security = read_scheduler_file(args.file)
    options = {"name": args.name, "folder": args.local_directory, "interface": args.interface}
    with (
        contextlib.suppress(KeyboardInterrupt),
        node(address, security, cores, memory, cores, **options) as nannies,
    ):
        print(f"{cores} workers have joined {address}", file=sys.stderr)
        # One that has lost the scheduler is closing, and may be held up by its fit.
        while any(nanny.serves for nanny in nannies):
            time.sleep(_POLL_SECONDS)
