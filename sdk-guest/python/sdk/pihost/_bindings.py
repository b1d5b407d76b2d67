"""Makes the generated bindings raise ordinary exceptions. It must be imported before any of their functions is.

As generated, they stop the plugin without a word when given a value of the wrong type, and the error that they raise
for a refusal is frozen, which breaks `contextlib`.
"""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, Union, get_args, get_origin, get_type_hints

import wit_world.imports
from componentize_py_types import Err

from ._errors import HostError

_hints: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def _class_of(hint: Any) -> Any:
    return int | float if hint is float else get_origin(hint) or hint


def _check(name: str, value: Any, hint: Any) -> None:
    options = get_args(hint) if get_origin(hint) is Union else (hint,)
    hint = next((option for option in options if isinstance(value, _class_of(option))), None)
    if hint is None:
        raise TypeError(f"`{name}` must be {options[0].__name__}, not {type(value).__name__}")
    if hint is str:
        # This raises for a lone surrogate.
        value.encode()
    elif hint is int and value < 0:
        raise ValueError(f"`{name}` must not be negative")
    elif get_origin(hint) is list:
        for item in value:
            _check(name, item, get_args(hint)[0])
    elif get_origin(hint) is tuple:
        for item, item_hint in zip(value, get_args(hint), strict=True):
            _check(name, item, item_hint)
    elif dataclasses.is_dataclass(hint):
        for field, field_hint in _hints(hint).items():
            _check(field, getattr(value, field), field_hint)


def _checked(binding: Callable[..., object]) -> Callable[..., object]:
    hints = {name: hint for name, hint in get_type_hints(binding).items() if name != "return"}

    @functools.wraps(binding)
    def call(*args: object, **kwargs: object) -> object:
        for name, value in (*zip(hints, args, strict=False), *kwargs.items()):
            _check(name, value, hints.get(name, object))
        try:
            return binding(*args, **kwargs)
        except Err as error:
            raise HostError(error.value) from None

    return call


def _wrap_all() -> None:
    for interface in pkgutil.iter_modules(wit_world.imports.__path__, "wit_world.imports."):
        module = importlib.import_module(interface.name)
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                setattr(module, name, _checked(function))


_wrap_all()
