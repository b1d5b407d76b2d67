"""Files. Needs `files.read` or `files.write`. A relative path starts at the project's folder, and `~` is home."""

from collections.abc import Callable

from wit_world.imports import files as host
from wit_world.imports.files import Bundle, Entry, bundles, entries, is_hidden, read

from ._tasks import Decorator, Subscription
from ._values import decode, encode

__all__ = ["Bundle", "Entry", "append", "bundles", "entries", "is_hidden", "read", "read_text", "watch", "write"]


def read_text(path: str) -> str:
    return decode(read(path))


def write(path: str, data: str | bytes) -> None:
    """Creates missing folders."""
    host.write(path, encode(data))


def append(path: str, data: str | bytes) -> None:
    host.append(path, encode(data))


def watch(path: str) -> Decorator[Callable[[], object]]:
    """Call the handler when the file, or a folder's list of entries, is created, changed or removed."""
    return lambda handler: Subscription(lambda: host.watch(path), lambda _: handler())
