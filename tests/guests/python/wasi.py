"""Goes around the SDK, to WASI, as Python's own library does."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

from pihost import tools


def outcome(attempt: Callable[[], object]) -> object:
    try:
        return attempt()
    except OSError:
        return "refused"


@tools.add()
def wasi(folder: str, tcp_port: int, udp_port: int) -> str:
    """Tries the test's own variables, folder and ports."""
    attempts: dict[str, Callable[[], object]] = {
        # componentize-py sets a few PYTHON variables of its own during the build.
        "variables": lambda: {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")},
        "read": lambda: Path(folder, "scratch/kept.txt").read_text(),
        "read relative": lambda: Path("scratch/kept.txt").read_text(),
        "write": lambda: Path(folder, "scratch/new.txt").write_text("new"),
        "list": lambda: os.listdir(folder),
        "connect": lambda: socket.socket().connect(("127.0.0.1", tcp_port)),
        "datagram": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"ping", ("127.0.0.1", udp_port)),
        "listen": lambda: socket.socket().bind(("127.0.0.1", 0)),
        "stdin": lambda: sys.stdin.read(),
    }
    print("printed by the guest")
    print("printed by the guest", file=sys.stderr)
    return json.dumps({name: outcome(attempt) for name, attempt in attempts.items()})


@tools.add()
def listen_in() -> str:
    """Reads what the user types."""
    return repr(sys.stdin.read())


@tools.add()
def doze() -> str:
    """Sleeps in WASI, where no instruction runs for an epoch to interrupt."""
    time.sleep(3600)
    return "rested"
