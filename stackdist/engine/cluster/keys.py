"""Scheduler files. Ours hold the cluster's throwaway key, so only their owner may read them."""

import json
import os
from pathlib import Path

from distributed.security import Security

from stackdist.errors import InputError, cause
from stackdist.tables.files import replacing

_ROLES = ("client", "scheduler", "worker")


def write_scheduler_file(path: Path, address: str, security: Security) -> None:
    tls = security.get_tls_config_for_role("client")
    facts = {"address": address, "cert": tls["cert"], "key": tls["key"]}
    with replacing(path) as draft:
        private = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(private, "w", encoding="ascii") as file:
            json.dump(facts, file)


def read_scheduler_file(path: Path) -> tuple[str, Security | None]:
    """With no key in it, Dask's own configuration applies."""
    if not path.is_file():
        raise InputError(f"There is no scheduler file {str(path)!r}. Start the scheduler first.")
    try:
        facts = json.loads(path.read_bytes())
        if "key" not in facts:
            return facts["address"], None
        parts = {f"tls_{role}_{part}": facts[part] for role in _ROLES for part in ("key", "cert")}
        return facts["address"], Security(True, tls_ca_file=facts["cert"], **parts)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The scheduler file {path} cannot be read. {cause(error)} Name the file that the "
            "scheduler wrote, and run as the user who started it."
        ) from error
