"""Slash commands, keys and shell subcommands."""

from collections.abc import Callable

from wit_world.imports import commands as host
from wit_world.imports.commands import Suggestion, all, print

from ._tasks import Decorator, MaybeAwaitable, serve

__all__ = ["Suggestion", "add", "add_key", "all", "on_completion", "on_subcommand", "print"]


def add(name: str, description: str) -> Decorator[Callable[[str], object]]:
    """Add `/name`. The handler gets what follows the name."""
    return lambda handler: serve(
        lambda: host.add_command(name, description), host.take_invocation, lambda use: handler(use.arguments)
    )


def add_key(key: str, description: str) -> Decorator[Callable[[], object]]:
    """Bind a key such as "ctrl+x", "alt+p" or "f2"."""
    return lambda handler: serve(lambda: host.add_key(key, description), host.take_invocation, lambda _: handler())


def on_completion(trigger: str) -> Decorator[Callable[[str], MaybeAwaitable[list[Suggestion]]]]:
    """Complete the arguments of the plugin's own "/name", or words that start with a character such as "#"."""
    return lambda handler: serve(
        lambda: host.on_completion(trigger), host.take_completion, lambda request: handler(request.prefix), host.suggest
    )


def on_subcommand(name: str) -> Decorator[Callable[[list[str]], MaybeAwaitable[int | None]]]:
    """Handle `pihost NAME ...`, for a name in the manifest's `subcommands`. The handler may return an exit code."""
    return lambda handler: serve(
        lambda: host.on_subcommand(name), host.take_subcommand, lambda request: handler(request.arguments), _exit
    )


def _exit(reply: int, code: int | None) -> None:
    host.exit(reply, (code or 0) % 256)
