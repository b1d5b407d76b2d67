"""A tool's JSON Schema, from its function's signature."""

import inspect
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

type Schema = dict[str, Any]

_PRIMITIVES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


def of_function(function: Callable[..., object]) -> Schema:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"the tool's parameter `{name}` must have a type hint and be passable by name")
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return _of_object({name: hints[name] for name in parameters}, required)


def _of_object(hints: dict[str, Any], required: list[str]) -> Schema:
    properties = {name: _of_hint(hint) for name, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _of_hint(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        description = " ".join(note for note in arguments[1:] if isinstance(note, str))
        return _of_hint(arguments[0]) | ({"description": description} if description else {})
    if origin is Literal:
        kinds = {type(value) for value in arguments}
        return (_of_hint(*kinds) if len(kinds) == 1 else {}) | {"enum": list(arguments)}
    if origin is Union:
        return {"anyOf": [_of_hint(member) for member in arguments]}
    if origin is list:
        return {"type": "array", "items": _of_hint(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _of_hint(arguments[1])}
    if origin in (Required, NotRequired):
        return _of_hint(arguments[0])
    if is_typeddict(hint):
        return _of_object(get_type_hints(hint, include_extras=True), sorted(hint.__required_keys__))
    if hint is Any:
        return {}
    if hint in _PRIMITIVES:
        return {"type": _PRIMITIVES[hint]}
    raise TypeError(f"no JSON Schema is known for {hint!r}; pass `parameters` to tools.add")
