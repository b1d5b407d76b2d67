"""Completions on the user's credentials. Needs `models`."""

from wit_world.imports import models as host
from wit_world.imports.models import available

from ._errors import unwrap
from ._tasks import once, required

__all__ = ["available", "complete"]


async def complete(prompt: str, *, system: str = "", model: str | None = None) -> str:
    """`model` is what `--model` takes. It defaults to the session's model."""
    handle = host.complete(host.CompletionRequest(model, system, prompt))
    return unwrap(required(await once(handle, host.take_completion)))
