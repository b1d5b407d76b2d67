"""Tools for the model."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from wit_world.imports import tools as host
from wit_world.imports.tools import ToolInfo, all
from wit_world.imports.types import Image, ToolOutput

from . import _schema
from ._tasks import Decorator, MaybeAwaitable, Subscription, current_reply, once, required, serve
from ._values import dump, dump_optional, encode, load_optional

__all__ = ["Output", "ToolInfo", "add", "all", "call", "progress", "save_output"]


@dataclass
class Output:
    text: str
    images: list[Image] = field(default_factory=list)
    details: Any = None
    """Saved in the session and passed to renderers. The model does not see it."""
    is_error: bool = False
    terminate: bool = False
    """The run ends when every result of a reply sets this."""

    @classmethod
    def parse(cls, output: ToolOutput) -> Self:
        return cls(output.text, output.images, load_optional(output.details), output.is_error, output.terminate)


type Function = Callable[..., MaybeAwaitable[str | Output]]


def add(
    *,
    name: str | None = None,
    description: str | None = None,
    parameters: dict[str, Any] | None = None,
    sequential: bool = False,
    dormant: bool = False,
) -> Decorator[Function]:
    """Offer a function as a tool. Needs `tools`.

    By default its name, its docstring and a JSON Schema made from its type hints describe it to the model.
    `Annotated[str, "text"]` describes a parameter. `sequential` makes its calls run alone and in order.
    A `dormant` one is kept from the model until `steer.add_active_tools`, the user or a child's brief names it.
    """

    def register(function: Function) -> Subscription:
        tool = host.Tool(
            name or function.__name__,
            description or inspect.getdoc(function) or "",
            dump(parameters or _schema.of_function(function)),
            sequential,
        )

        def run(invocation: host.Invocation) -> MaybeAwaitable[str | Output]:
            return function(**json.loads(invocation.arguments))

        offer = host.add_dormant if dormant else host.add
        return serve(lambda: offer(tool), host.take_invocation, run, _finish)

    return register


def _finish(reply: int, result: str | Output) -> None:
    output = result if isinstance(result, Output) else Output(result)
    if not isinstance(output.text, str):
        raise TypeError(f"a tool must return str or tools.Output, not {type(output.text).__name__}")
    details = dump_optional(output.details)
    host.finish(reply, ToolOutput(output.text, output.images, details, output.is_error, output.terminate))


def progress(text: str) -> None:
    """Show the running tool's output so far."""
    host.progress(current_reply(), text)


def save_output(data: str | bytes, extension: str = "txt") -> str:
    """Save what is too much for a result to a new private file in the temporary folder, and give its path."""
    return host.save_output(encode(data), extension)


async def call(name: str, arguments: dict[str, Any]) -> Output:
    """Run a tool, through validation and the guards, within the plugin's own tool or command. Needs `steer`."""
    handle = host.call(current_reply(), name, dump(arguments))
    return Output.parse(required(await once(handle, host.take_output)))
