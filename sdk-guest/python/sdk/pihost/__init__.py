"""The pihost SDK for Python: one module for each interface in wit/, and `view` for building views.

A module's top level runs when the plugin is built, with no host to call. Decorators are safe there, since they take
effect when the plugin starts. Anything else belongs in a handler, or in a function marked `runtime.on_start`.
"""

from wit_world.imports.types import ErrorKind, Image, Level

from . import _bindings  # noqa: F401

# isort: split
from . import (
    agents,
    bus,
    channels,
    checkpoints,
    commands,
    conversation,
    detached,
    files,
    guard,
    http,
    launcher,
    models,
    programs,
    runtime,
    servers,
    session,
    steer,
    tools,
    ui,
    view,
)
from ._errors import HostError
from ._tasks import Subscription

__all__ = [
    "ErrorKind",
    "HostError",
    "Image",
    "Level",
    "Subscription",
    "agents",
    "bus",
    "channels",
    "checkpoints",
    "commands",
    "conversation",
    "detached",
    "files",
    "guard",
    "http",
    "launcher",
    "models",
    "programs",
    "runtime",
    "servers",
    "session",
    "steer",
    "tools",
    "ui",
    "view",
]
