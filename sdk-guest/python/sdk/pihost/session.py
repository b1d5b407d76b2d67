"""The session's course, its figures, and the plugin's own saved state."""

import json
from collections.abc import Callable
from typing import Any

from wit_world.imports import session as host
from wit_world.imports.session import ModelInfo, Moment, Usage, git_branch, is_idle, model, name, position, totals

from ._tasks import Decorator, serve
from ._values import dump, load_optional

__all__ = [
    "ModelInfo",
    "Moment",
    "Usage",
    "git_branch",
    "is_idle",
    "last_saved",
    "model",
    "name",
    "on",
    "position",
    "save",
    "saved",
    "totals",
]


def on(moment: Moment) -> Decorator[Callable[[str], object]]:
    """The handler gets the moment's detail."""
    return lambda handler: serve(lambda: host.on(moment), host.take_notice, lambda notice: handler(notice.detail))


def save(kind: str, data: object) -> None:
    """Append an entry to the session. It follows the branch, and the model never sees it."""
    host.save(kind, dump(data))


def saved(kind: str) -> list[Any]:
    """This plugin's entries of that kind on the current branch, oldest first."""
    return [json.loads(text) for text in host.saved(kind)]


def last_saved(kind: str) -> Any:
    """The newest of `saved`, or None."""
    return load_optional(host.last_saved(kind))
