"""Pools of peer agents. Needs `bus`."""

from dataclasses import KW_ONLY, dataclass, field

from componentize_py_types import Err, Ok
from wit_world.imports import bus as host
from wit_world.imports.bus import (
    Event,
    Event_Dismissed,
    Event_Inbound,
    Event_Joined,
    Event_Lost,
    Event_Orphan,
    Event_Outcome,
    Event_Pool,
    Health,
    Inbound,
    Peer,
    Receipt,
    Transport,
    introduce,
)

from ._tasks import Stream, once, outcome
from ._values import dump, dump_optional

__all__ = [
    "Event",
    "Event_Dismissed",
    "Event_Inbound",
    "Event_Joined",
    "Event_Lost",
    "Event_Orphan",
    "Event_Outcome",
    "Event_Pool",
    "Health",
    "Inbound",
    "Member",
    "Membership",
    "Peer",
    "Receipt",
    "Transport",
    "introduce",
]


@dataclass
class Membership:
    transport: Transport
    name: str
    _: KW_ONLY
    pool: str | None = None
    purpose: str = ""
    color: str | None = None
    explicit: bool = False
    watches: bool = False
    starts_hub: bool = False
    awaited: list[Receipt] = field(default_factory=list)


class Member:
    """A place in a pool, which connects in the background. Read its `events` with `async for`, and `match` each."""

    def __init__(self, membership: Membership) -> None:
        self._handle = host.join(host.Membership(**vars(membership)))
        self.events: Stream[Event] = Stream(self._handle, host.take_event, lambda _: False)

    async def peers(self, pool: str | None = None) -> list[Peer]:
        return await outcome(host.peers(self._handle, pool), host.take_peers)

    async def send(
        self,
        target: str,
        text: str,
        *,
        conversation: str | None = None,
        schema: object = None,
        hops: int = 0,
        is_note: bool = False,
    ) -> Receipt:
        """Return once the prompt is accepted. Its reply comes as an outcome event, perhaps sooner."""
        letter = host.Letter(text, conversation, dump_optional(schema), hops, is_note)
        return await outcome(host.send(self._handle, target, letter), host.take_receipt)

    async def accept(self, inbound: Inbound) -> bool:
        """Call it before acting on a prompt. False means that nobody wants that any more."""
        return await once(host.accept(self._handle, inbound.id), host.take_acceptance) is True

    def reply(self, inbound: Inbound, reply: object) -> None:
        host.reply(self._handle, inbound.id, Ok(dump(reply)))

    def refuse(self, inbound: Inbound, why: str) -> None:
        host.reply(self._handle, inbound.id, Err(why))

    def reconnect(self) -> None:
        host.reconnect(self._handle)

    async def leave(self) -> None:
        leaving = host.leave(self._handle)
        self.events.close()
        await once(leaving, lambda _: True)
