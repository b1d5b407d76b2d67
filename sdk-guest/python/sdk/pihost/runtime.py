"""Timers, the log and the plugin's surroundings. Times are in seconds, and `asyncio.sleep` works as usual."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone

from wit_world.imports import runtime as host
from wit_world.imports.runtime import Mode, Surroundings, about, flag, log, manual, variable

from ._loop import milliseconds
from ._tasks import Decorator, Subscription, current_reply, dispatch, spawn, when_started

__all__ = [
    "Mode",
    "Surroundings",
    "about",
    "caller",
    "every",
    "flag",
    "local_time",
    "log",
    "manual",
    "on_start",
    "spawn",
    "variable",
]


def on_start[F: Callable[[], object]](handler: F) -> F:
    """Call `handler` when the plugin starts. If it is not `async` and raises, the plugin stops."""
    when_started(lambda: dispatch(handler()))
    return handler


def caller() -> str | None:
    """The name of the child agent whose tool call is being handled. None for the main agent."""
    return host.caller(current_reply())


def every(seconds: float) -> Decorator[Callable[[], object]]:
    """Call the handler repeatedly, at most every 10 ms."""
    return lambda handler: Subscription(lambda: host.every(milliseconds(seconds)), lambda _: handler())


def local_time(at: datetime | None = None) -> datetime:
    """That moment, or else the present, in the user's time zone. `datetime` itself knows only UTC."""
    at = at or datetime.now(UTC)
    return at.astimezone(timezone(timedelta(seconds=host.utc_offset(int(at.timestamp() * 1000)))))
