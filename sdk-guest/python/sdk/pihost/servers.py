"""The MCP and language servers that the user has configured. Needs `servers` with the protocol's name."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wit_world.imports import servers as host
from wit_world.imports.servers import ServerProtocol, Standing, problems

from ._errors import HostError
from ._tasks import Decorator, Stream, Subscription, subscribe
from ._values import dump

__all__ = ["Protocol", "Server", "Standing", "configured", "on_notification", "problems", "watch"]

Protocol = ServerProtocol
type Progress = Callable[[Any], object]


async def _answer(handle: int, progress: Progress | None = None) -> Any:
    with Stream(handle, host.take_reply, lambda reply: not isinstance(reply, host.Reply_Progress)) as replies:
        async for reply in replies:
            match reply:
                case host.Reply_Progress(update) if progress:
                    progress(json.loads(update))
                case host.Reply_Answer(answer):
                    return json.loads(answer)
                case host.Reply_Failed(error):
                    raise HostError(error)
    raise RuntimeError("pihost ended a request without its answer")


@dataclass
class Server:
    """A server, as it stood when it was listed."""

    protocol: Protocol
    name: str
    source: str
    standing: Standing
    problem: str | None
    settings: Any
    epoch: int

    async def connect(self) -> Any:
        """Connect, unless that has been done, and give the server's `capabilities` and `instructions`."""
        return await _answer(host.connect(self.protocol, self.name))

    async def request(self, method: str, params: object, *, progress: Progress | None = None) -> Any:
        """`progress` gets the parameters of each MCP progress notification."""
        return await _answer(host.request(self.protocol, self.name, method, dump(params)), progress)

    def notify(self, method: str, params: object) -> None:
        host.notify(self.protocol, self.name, method, dump(params))

    async def stop(self) -> None:
        await _answer(host.stop(self.protocol, self.name))

    async def sign_in(self) -> None:
        """Have the host sign the user in to an MCP server. It counts from the next connection."""
        await _answer(host.sign_in(self.name))

    def sign_out(self) -> bool:
        """False if there was no sign-in."""
        return host.sign_out(self.name)


def configured(protocol: Protocol) -> list[Server]:
    """Every server for that protocol. Listing them starts none."""
    return [
        Server(protocol, each.name, each.source, each.standing, each.problem, json.loads(each.settings), each.epoch)
        for each in host.configured(protocol)
    ]


def watch(protocol: Protocol) -> Decorator[Callable[[], object]]:
    """Call the handler when a server's standing or epoch changes."""
    return lambda handler: Subscription(lambda: host.watch(protocol), lambda _: handler())


def on_notification(protocol: Protocol, *methods: str) -> Decorator[Callable[[str, str, Any], object]]:
    """The handler gets the server's name, the method and its parameters."""
    return lambda handler: subscribe(
        lambda: host.on_notification(protocol, list(methods)),
        host.take_notification,
        lambda heard: handler(heard.server, heard.method, json.loads(heard.params)),
    )
