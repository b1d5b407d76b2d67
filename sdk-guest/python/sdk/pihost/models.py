"""Completions on the user's credentials. Needs `models`."""

from componentize_py_types import Err
from wit_world.imports import models as host
from wit_world.imports.models import available

from ._errors import HostError
from ._tasks import once, required

__all__ = ["available", "complete"]


async def complete(prompt: str, *, system: str = "", model: str | None = None) -> str:
    """`model` is what `--model` takes. It defaults to the session's model."""
    handle = host.complete(host.CompletionRequest(model, system, prompt))
    result = required(await once(handle, host.take_completion))
    if isinstance(result, Err):
        raise HostError(result.value)
    return result.value
