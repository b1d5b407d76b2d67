"""Completions on the user's credentials. Needs `models`."""

from componentize_py_types import Err
from wit_world.imports import models as host

from ._errors import HostError, checked
from ._tasks import once, required

available = checked(host.available)


async def complete(prompt: str, *, system: str = "", model: str | None = None) -> str:
    """`model` is what `--model` takes. It defaults to the session's model."""
    handle = checked(host.complete)(host.CompletionRequest(model, system, prompt))
    result = required(await once(handle, host.take_completion))
    if isinstance(result, Err):
        raise HostError(result.value)
    return result.value
