"""Agents that are processes of their own, and outlive this one. Needs `detached`, which amounts to running commands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from wit_world.imports import detached as host
from wit_world.imports import runtime
from wit_world.imports.detached import (
    Agent,
    Question,
    guards,
    last_output,
    notes,
    own_id,
    read_note,
    running,
    write_note,
)

from ._tasks import outcome

__all__ = [
    "Agent",
    "Question",
    "check_model",
    "guards",
    "last_output",
    "lock",
    "notes",
    "own_id",
    "present",
    "read_note",
    "running",
    "start",
    "stop",
    "write_note",
]


async def check_model(pattern: str | None = None) -> str:
    """Find a model, by default the session's, and fetch its key. Give `provider/id`, with `:level` if it has one."""
    return await outcome(host.check_model(pattern), host.take_outcome)


async def start(agent_id: str, *, folder: str | None = None, arguments: Sequence[str] = ()) -> None:
    """Return once its plugins are running. It runs this plugin too, where `own_id` tells the two apart."""
    await outcome(host.start(host.Brief(agent_id, folder, list(arguments))), host.take_outcome)


async def stop(agent_id: str) -> None:
    """Return once it has gone. One that has ended already is no error."""
    await outcome(host.stop(agent_id), host.take_outcome)


async def present(agent_id: str) -> bool:
    """Have the host put the agent's question to the user. Give whether they answered it."""
    return bool(await outcome(host.present(agent_id), host.take_outcome))


@contextmanager
def lock(name: str) -> Iterator[bool]:
    """Try for a lock, and give whether it was taken. It is held until the block or this process ends."""
    handle = host.lock(name)
    try:
        yield handle is not None
    finally:
        if handle is not None:
            runtime.cancel(handle)
