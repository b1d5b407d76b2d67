"""Putting back the files that a turn changed. Needs `checkpoints`."""

from collections.abc import Iterable

from wit_world.imports import checkpoints as host
from wit_world.imports.checkpoints import Direction, Effect, File, Turn, turns

from ._tasks import outcome

__all__ = ["Direction", "Effect", "File", "Turn", "keep", "preview", "restore", "turns"]


def keep(max_bytes: int, harmless: Iterable[str] = ()) -> None:
    """Have the host record each turn's changes, for as long as the plugin runs."""
    host.keep(host.Options(list(harmless), max_bytes))


async def preview(turn: str, direction: Direction) -> list[File]:
    """What `restore` would do."""
    return await outcome(host.preview(turn, direction), host.take_files)


async def restore(turn: str, direction: Direction) -> list[File]:
    """Take a turn's changes back, or make them again. It fails while an agent is running."""
    return await outcome(host.restore(turn, direction), host.take_files)
