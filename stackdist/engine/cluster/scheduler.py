"""A scheduler in this process. It speaks only TLS, and only to holders of a key made for it."""

import contextlib
import logging
import socket
from collections.abc import Iterator

import psutil
from distributed import Client, LocalCluster
from distributed.utils import get_ip_interface

from stackdist.engine.cluster.interrupts import ctrl_c_held_back
from stackdist.engine.cluster.keys import new_key
from stackdist.engine.cluster.settings import NO_PAGES, our_settings
from stackdist.errors import InputError, cause


@contextlib.contextmanager
def own_scheduler(
    host: str | None = None, interface: str | None = None, port: int = 0
) -> Iterator[LocalCluster]:
    """By default it listens under this machine's name. Dask would guess an address."""
    with our_settings(), contextlib.ExitStack() as stack:
        try:
            host = get_ip_interface(interface) if interface else host or _own_address()
            with ctrl_c_held_back():
                started = LocalCluster(
                    n_workers=0,
                    threads_per_worker=1,
                    host=socket.gethostbyname(host),
                    scheduler_port=port,
                    protocol="tls://",
                    security=new_key(),
                    dashboard_address=NO_PAGES,
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
                stack.enter_context(started)
        except (OSError, RuntimeError, ValueError) as error:
            why = cause(error.__cause__ or error)
            raise InputError(
                f"A scheduler cannot listen on {interface or host}. {why} "
                "Name a host or a network interface of this machine that the workers can reach."
            ) from error
        yield started


@contextlib.contextmanager
def client_of(scheduler: LocalCluster) -> Iterator[Client]:
    """One that was left half started would hang the interpreter's exit."""
    with contextlib.ExitStack() as stack:
        with ctrl_c_held_back():
            client = stack.enter_context(Client(scheduler, set_as_default=False))
        yield client


def _own_address() -> str:
    """Debian gives a machine's name an address on loopback. Then its first other one serves."""
    named, up = socket.gethostbyname(socket.gethostname()), psutil.net_if_stats()
    cards = (card for name, card in psutil.net_if_addrs().items() if name in up and up[name].isup)
    others = [each.address for card in cards for each in card if each.family == socket.AF_INET]
    return next((each for each in [named, *others] if not each.startswith("127.")), named)
