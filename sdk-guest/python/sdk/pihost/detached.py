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

from ._errors import unwrap
from ._tasks import once, required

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


async def _outcome(handle: int) -> str:
    return unwrap(required(await once(handle, host.take_outcome)))


async def check_model(pattern: str | None = None) -> str:
    """Find a model, by default the session's, and fetch its key. Give `provider/id`, with `:level` if it has one."""
    return await _outcome(host.check_model(pattern))


async def start(agent_id: str, *, folder: str | None = None, arguments: Sequence[str] = ()) -> None:
    """Return once its plugins are running. It runs this plugin too, where `own_id` tells the two apart."""
    await _outcome(host.start(host.Brief(agent_id, folder, list(arguments))))


async def stop(agent_id: str) -> None:
    """Return once it has gone. One that has ended already is no error."""
    await _outcome(host.stop(agent_id))


async def present(agent_id: str) -> bool:
    """Have the host put the agent's question to the user. Give whether they answered it."""
    return bool(await _outcome(host.present(agent_id)))


@contextmanager
def lock(name: str) -> Iterator[bool]:
    """Try for a lock, and give whether it was taken. It is held until the block or this process ends."""
    handle = host.lock(name)
    try:
        yield handle is not None
    finally:
        if handle is not None:
            runtime.cancel(handle)
