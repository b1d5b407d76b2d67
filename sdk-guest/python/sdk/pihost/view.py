"""Builders for views. The host lays them out, clips them and animates them.

Colours are theme tokens, such as "accent", "error", "muted" or "selectedBg".
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from wit_world.imports import ui as host
from wit_world.imports.ui import Span

type Content = View | str
"""A plain string stands for wrapped text."""


@dataclass(frozen=True)
class View:
    element: host.Element
    children: tuple[Content, ...] = ()
    grows: bool = False
    fill: str | None = None

    def grow(self) -> Self:
        """Take a share of the row's spare width."""
        return replace(self, grows=True)

    def background(self, token: str) -> Self:
        return replace(self, fill=token)


def flatten(content: Content) -> list[host.Node]:
    """The tree in pre-order, as the host takes it."""
    view = content if isinstance(content, View) else text(content)
    node = host.Node(view.element, len(view.children), view.grows, view.fill)
    return [node, *(descendant for child in view.children for descendant in flatten(child))]


def span(
    content: str,
    color: str | None = None,
    *,
    background: str | None = None,
    bold: bool = False,
    italic: bool = False,
    inverse: bool = False,
) -> Span:
    return Span(content, color, background, bold, italic, inverse)


def _spans(parts: tuple[Span | str, ...]) -> list[Span]:
    return [part if isinstance(part, Span) else span(str(part)) for part in parts]


def text(*parts: Span | str) -> View:
    """Text that wraps."""
    return View(host.Element_Text(_spans(parts)))


def line(*parts: Span | str) -> View:
    """One row of text, cut with an ellipsis."""
    return View(host.Element_Line(_spans(parts)))


def markdown(source: str) -> View:
    return View(host.Element_Markdown(source))


def column(*children: Content) -> View:
    return View(host.Element_Column(), children)


def row(*children: Content) -> View:
    return View(host.Element_Row(), children)


def grid(columns: int, *children: Content) -> View:
    """Up to that many equal columns, or fewer on a narrow screen."""
    return View(host.Element_Grid(min(columns, 255)), children)


def border(title: str, *children: Content) -> View:
    return View(host.Element_Border(title), children)


def rule() -> View:
    return View(host.Element_Rule())


def meter(fraction: float, cells: int = 10) -> View:
    """`fraction` runs from 0 to 1."""
    return View(host.Element_Meter(host.Gauge(fraction, min(cells, 255))))


def spinner() -> View:
    return View(host.Element_Spinner())


def elapsed(since: datetime) -> View:
    """The time since that moment, kept up to date by the host."""
    return View(host.Element_Elapsed(int(since.timestamp() * 1000)))


def items(labels: list[str], selected: int | None = None) -> View:
    """One item to a row. It scrolls to keep the selected one in sight."""
    return View(host.Element_Items(host.Choices(labels, selected)))


def tabs(labels: list[str], selected: int | None = None) -> View:
    return View(host.Element_Tabs(host.Choices(labels, selected)))


def field(id: str, initial: str = "", placeholder: str = "") -> View:
    """The host does the editing, and keeps the text for as long as the view has a field with this id."""
    return View(host.Element_Field(host.TextField(id, initial, placeholder)))
