"""Errors from the host, and the author's errors on their way to the user."""

import traceback

from wit_world.imports import runtime, ui
from wit_world.imports.types import Error, Level

_source_root = ""
_last_report = ""


class HostError(Exception):
    """The host refused a call, or could not carry it out."""

    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.kind = error.kind


def set_source_root(folder: str) -> None:
    global _source_root
    _source_root = f"{folder}/"


def describe(error: BaseException) -> str:
    """An exception's message, and the place in the author's code that it came from."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(describe, error.exceptions))
    message = f"{type(error).__name__}: {error}".removesuffix(": ").encode(errors="replace").decode()
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if file.startswith(_source_root):
            return f"{message} (src/{file.removeprefix(_source_root)}:{line})"
    return message


def report(text: str) -> None:
    """Tell the user of an error that no request can carry."""
    global _last_report
    runtime.log(Level.ERROR, text)
    # A broken timer would otherwise fill the screen.
    if text != _last_report:
        ui.notify(Level.ERROR, text)
    _last_report = text
