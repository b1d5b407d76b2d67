"""Notices, dialogs and views. With no terminal, dialogs are dismissed and views are dropped."""

import json
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from wit_world.imports import ui as host
from wit_world.imports.types import Level
from wit_world.imports.ui import KeyPress, Slot, alert, hide, set_theme, set_title, size, theme, themes

from ._loop import milliseconds
from ._tasks import Decorator, MaybeAwaitable, Stream, once, required, serve
from ._values import dump
from .tools import Output
from .view import Content, flatten

__all__ = [
    "Expandable",
    "KeyPress",
    "Overlay",
    "Slot",
    "add_theme",
    "alert",
    "confirm",
    "editor",
    "hide",
    "input",
    "notify",
    "render_message",
    "render_tool",
    "select",
    "set_theme",
    "set_title",
    "show",
    "size",
    "theme",
    "themes",
]


def add_theme(definition: dict[str, Any]) -> None:
    """Add a theme in Pi's format."""
    host.add_theme(dump(definition))


def notify(text: str, level: Level = Level.INFO) -> None:
    host.notify(level, text)


async def _ask(title: str, question: host.Question, timeout: float | None) -> str | None:
    return await once(host.ask(title, question, None if timeout is None else milliseconds(timeout)), host.take_answer)


async def confirm(title: str, message: str, *, timeout: float | None = None) -> bool:
    """False if the dialog is dismissed, as it is after `timeout` seconds."""
    return await _ask(title, host.Question_Confirm(message), timeout) == "yes"


async def select(title: str, choices: Iterable[str], *, timeout: float | None = None) -> str | None:
    """The choice made, or None if the dialog is dismissed."""
    return await _ask(title, host.Question_Select(list(choices)), timeout)


async def input(title: str, placeholder: str = "", *, timeout: float | None = None) -> str | None:
    """One line, or None if the dialog is dismissed."""
    return await _ask(title, host.Question_Input(placeholder), timeout)


async def editor(title: str, initial: str = "", *, timeout: float | None = None) -> str | None:
    """Several lines, or None if the dialog is dismissed."""
    return await _ask(title, host.Question_Editor(initial), timeout)


def show(slot: Slot, key: str, content: Content) -> None:
    """Set the plugin's view with this key in that slot."""
    host.show(slot, key, flatten(content))


class Overlay:
    """A view over the transcript, for use in `with`. `async for` gives its keys until it is closed."""

    def __init__(self, content: Content) -> None:
        self._keys = Stream(host.open_overlay(flatten(content)), host.take_key, _is_closed)

    def update(self, content: Content) -> None:
        host.update_overlay(self._keys.handle, flatten(content))

    def close(self) -> None:
        self._keys.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> AsyncIterator[KeyPress]:
        return (press async for press in self._keys if not _is_closed(press))


def _is_closed(press: KeyPress) -> bool:
    return press.key == "closed"


@dataclass
class Expandable:
    """A rendering whose `expanded` form is shown after Ctrl+O."""

    collapsed: Content
    expanded: Content


type Rendering = Content | Expandable


def _render(reply: int, rendering: Rendering) -> None:
    if isinstance(rendering, Expandable):
        host.render(reply, flatten(rendering.collapsed), flatten(rendering.expanded))
    else:
        host.render(reply, flatten(rendering), None)


def render_tool(name: str) -> Decorator[Callable[[dict[str, Any], Output | None], MaybeAwaitable[Rendering]]]:
    """Draw a tool's calls in the transcript, from its arguments and its output, which is None while it runs."""
    return lambda renderer: serve(
        lambda: host.on_render_tool(name),
        host.take_render_request,
        lambda request: renderer(
            json.loads(request.arguments), Output.parse(request.output) if request.output else None
        ),
        _render,
    )


def render_message(kind: str) -> Decorator[Callable[[Output], MaybeAwaitable[Rendering]]]:
    """Draw the plugin's own messages of this kind, from their text and details. See `steer.send_message`."""
    return lambda renderer: serve(
        lambda: host.on_render_message(kind),
        host.take_render_request,
        lambda request: renderer(Output.parse(required(request.output))),
        _render,
    )
