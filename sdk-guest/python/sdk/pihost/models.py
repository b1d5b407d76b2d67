"""Completions on the user's credentials. Needs `models`."""

from wit_world.imports import models as host
from wit_world.imports.models import available

from ._tasks import outcome

__all__ = ["available", "complete"]


async def complete(prompt: str, *, system: str = "", model: str | None = None) -> str:
    """`model` is what `--model` takes. It defaults to the session's model."""
    handle = host.complete(host.CompletionRequest(model, system, prompt))
    return await outcome(handle, host.take_completion)
