"""Prompts, replies, tool arguments and results. Needs `conversation`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from wit_world.imports import conversation as host
from wit_world.imports.conversation import Role, system_prompt

from ._tasks import Subscription, subscribe
from ._values import load_optional

__all__ = ["Call", "Message", "Role", "history", "on_message", "on_text", "system_prompt"]


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]


@dataclass
class Message:
    role: Role
    text: str
    calls: list[Call]
    source: str | None
    """The tool that gave a result, or the kind of a custom message."""
    details: Any
    images: int
    is_error: bool
    timestamp: datetime


def _parse(message: host.Message) -> Message:
    return Message(
        message.role,
        message.text,
        [Call(call.tool, json.loads(call.arguments)) for call in message.calls],
        message.source,
        load_optional(message.details),
        message.images,
        message.is_error,
        datetime.fromtimestamp(message.timestamp / 1000, UTC),
    )


def history(last: int | None = None) -> list[Message]:
    """The current branch, oldest first: all of it, or only its `last` messages."""
    return [_parse(message) for message in host.history(last)]


def on_message(handler: Callable[[Message], object]) -> Subscription:
    """Each message, once it is complete."""
    return subscribe(host.on_message, host.take_message, lambda message: handler(_parse(message)))


def on_text(handler: Callable[[str], object]) -> Subscription:
    """Each piece of a reply's text, as it streams in."""
    return subscribe(host.on_text, host.take_text, handler)
