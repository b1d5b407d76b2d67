"""Drives a test peer through its standard input and output.

These peers and coms_hub.py follow a description of the wire protocols of Pi's coms and coms-net extensions, quirks
included. They were written without sight of pihost's own implementation, and must stay so: change them to match the
originals, never to match pihost.

Usage: coms_peer.py sockets|client|probe OPTIONS_AS_JSON

The first line out is the result of starting. Each line in is `[NAME, ARGUMENTS]`, which calls the method `do_NAME`. It
is answered by `{"result": ...}` or `{"error": "..."}`. The peer leaves when its input closes, or on SIGINT or SIGTERM.
"""

import asyncio
import contextlib
import json
import signal
import sys
from collections.abc import Awaitable
from typing import Any

from coms_client import HubClient
from coms_common import ToolError
from coms_probe import Probe
from coms_sockets import SocketPeer

Peer = SocketPeer | HubClient | Probe
KINDS: dict[str, type[Peer]] = {"sockets": SocketPeer, "client": HubClient, "probe": Probe}
# It bounds a hang.
PATIENCE_SECONDS = 120


async def report(work: Awaitable[Any]) -> None:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            outcome = {"result": await work}
    except (ToolError, OSError, EOFError) as error:
        outcome = {"error": str(error) or type(error).__name__}
    print(json.dumps(outcome), flush=True)


async def obey(peer: Peer) -> None:
    commands = asyncio.StreamReader(limit=1 << 30)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    await report(peer.start())
    async for line in commands:
        name, arguments = json.loads(line)
        await report(getattr(peer, f"do_{name}")(**arguments))


async def main(kind: str, options: str) -> None:
    peer = KINDS[kind](json.loads(options))
    obeying = asyncio.create_task(obey(peer))
    for number in [signal.SIGINT, signal.SIGTERM]:
        asyncio.get_running_loop().add_signal_handler(number, obeying.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await obeying
    await peer.stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
