"""A cluster's throwaway key, and the scheduler file that holds it for its owner alone."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from distributed.security import Security

from stackdist.engine.cluster.tls import Isolated
from stackdist.errors import InputError, cause
from stackdist.tables.files import replacing

_ROLES = ("client", "scheduler", "worker")


def new_key() -> Security:
    """Dask's own is valid only from this second, so a node whose clock is behind is refused."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stackdist")])
    valid = now - timedelta(days=2), now + timedelta(days=3650)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
    cert = unsigned.not_valid_before(valid[0]).not_valid_after(valid[1]).sign(key, hashes.SHA256())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return _security({"cert": cert.public_bytes(Encoding.PEM).decode(), "key": secret.decode()})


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
        return facts["address"], _security(facts) if "key" in facts else None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The scheduler file {path} cannot be read. {cause(error)} Name the file that the "
            "scheduler wrote, and run as the user who started it."
        ) from error


def _security(pair: dict[str, str]) -> Security:
    parts = {f"tls_{role}_{part}": pair[part] for role in _ROLES for part in ("key", "cert")}
    return Isolated(True, tls_ca_file=pair["cert"], **parts)
