"""Run the API and the worker until a signal comes, and then drain them."""

import ipaddress
import os
import signal
import socket
import threading
import time
from types import FrameType

import uvicorn

from stumpwork.errors import InvalidInputError
from stumpwork.server.housekeeping import start_housekeeping
from stumpwork.server.http.proxies import ProxySafeAddresses
from stumpwork.server.main import create_app
from stumpwork.server.resources import Resources
from stumpwork.server.startup import starting_up
from stumpwork.server.worker.supervisor import Supervisor

_SHORTEST_EXPOSED_KEY = 16
_SECONDS_TO_CLOSE = 2


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stop streams and the worker at once. A second signal cuts the draining short."""
        self.force_exit, self.should_exit = self.should_exit, True
        _set_from_handler(self._stopping)


def serve(resources: Resources) -> None:
    settings = resources.settings
    resources.refresh()
    _require_key_beyond_loopback(resources)
    start_housekeeping(resources)
    supervisor = Supervisor(resources)
    with starting_up():
        app = create_app(resources, supervisor.ready if settings.workers else None)
    config = uvicorn.Config(
        ProxySafeAddresses(app),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,  # it shows queries, and a GET prediction's query is a user's row
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    _stop_on_signals(resources)
    worker = threading.Thread(target=supervisor.run if settings.workers else None)
    worker.start()
    threading.Thread(target=_exit_after_draining, args=(resources, worker), daemon=True).start()
    try:
        if not resources.stopping.is_set():
            _Server(config, resources.stopping).run()
    finally:
        resources.stopping.set()
        worker.join()


def _exit_after_draining(resources: Resources, worker: threading.Thread) -> None:
    """Force an exit, since Python would wait for a thread that is still reading an upload."""
    resources.stopping.wait()
    time.sleep(resources.settings.drain_seconds + _SECONDS_TO_CLOSE)
    worker.join()
    os._exit(0)


def _require_key_beyond_loopback(resources: Resources) -> None:
    host, first_key = resources.settings.host, resources.settings.api_key
    try:
        addresses = [each[4][0] for each in socket.getaddrinfo(host, None)]
    except socket.gaierror:
        raise InvalidInputError("unknown_host", f"--host {host!r} is not an address.") from None
    if all(ipaddress.ip_address(address).is_loopback for address in addresses):
        return
    if not resources.keys.has_valid_key:
        raise InvalidInputError(
            "key_needed",
            f"Listening on {host} would let other machines in, and there is no API key. Set "
            "STUMPWORK_API_KEY, or make one with `stumpwork keys create`.",
        )
    if first_key and len(first_key) < _SHORTEST_EXPOSED_KEY:
        raise InvalidInputError(
            "key_too_short",
            f"To listen on {host}, STUMPWORK_API_KEY needs {_SHORTEST_EXPOSED_KEY} characters or "
            "more. Try: openssl rand -hex 24",
        )


def work(resources: Resources) -> None:
    _stop_on_signals(resources)
    start_housekeeping(resources)
    Supervisor(resources).run()


def _stop_on_signals(resources: Resources) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _set_from_handler(resources.stopping))


def _set_from_handler(event: threading.Event) -> None:
    # The interrupted code may be holding the event's lock.
    threading.Thread(target=event.set).start()
