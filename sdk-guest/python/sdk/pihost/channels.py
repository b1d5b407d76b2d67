"""Events between plugins. Needs `channels` with the channel's name."""

import json
from collections.abc import Callable
from typing import Any

from wit_world.imports import channels as host

from . import _tasks
from ._values import dump


def subscribe(channel: str) -> _tasks.Decorator[Callable[[Any, str], object]]:
    """The handler gets each event's data and the name of the plugin that sent it."""
    return lambda handler: _tasks.subscribe(
        lambda: host.subscribe(channel), host.take_event, lambda event: handler(json.loads(event.data), event.sender)
    )


def publish(channel: str, data: object) -> None:
    """Reaches every subscriber but the sender."""
    host.publish(channel, dump(data))
