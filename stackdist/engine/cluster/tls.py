"""TLS on which one broken connection cannot break the others.

From OpenSSL 3.4, a failed read or write leaves its error in a queue that the whole thread shares.
Python does not empty that, so the next sound connection with nothing to read raises it too.
"""

import contextlib
import ssl
from collections.abc import Callable
from typing import Any

from distributed.security import Security


class Isolated(Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_tidy_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_tidy_sockets(super().get_listen_args(role))


def _with_tidy_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = _Socket
    return arguments


def _tidy(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with contextlib.suppress(ssl.SSLError):  # This refusal empties the queue.
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("absent")
            raise

    return call


class _Socket(ssl.SSLSocket):
    read = _tidy(ssl.SSLSocket.read)
    send = _tidy(ssl.SSLSocket.send)
    do_handshake = _tidy(ssl.SSLSocket.do_handshake)
