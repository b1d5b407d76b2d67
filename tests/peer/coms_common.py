"""What the socket peer, the hub client and the hub share."""

import hashlib
import json
import os
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]

COLORS = ["#72F1B8", "#36F9F6", "#FF7EDB", "#FEDE5D", "#C792EA", "#FF8B39", "#4D9DE0", "#FFAA8B"]
CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


class ToolError(Exception):
    """What the model would get as a failed call."""


def ulid() -> str:
    number = (time.time_ns() // 1_000_000) << 80 | secrets.randbits(80)
    return "".join(CROCKFORD[number >> shift & 31] for shift in range(125, -1, -5))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def setting(variable: str, default: int) -> int:
    return int(os.environ.get(variable) or default)


def seconds(variable: str, default_ms: int) -> float:
    return setting(variable, default_ms) / 1000


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def encode(value: Any) -> bytes:
    """As JavaScript writes JSON: compact, with only lone surrogates escaped."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def decode(text: str) -> Any:
    """As JavaScript reads JSON, which has no NaN."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def read_object(path: Path) -> Json:
    """Empty if the file is missing or holds anything else."""
    try:
        value = decode(path.read_text())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write_by_rename(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".tmp")
    draft.write_bytes(encode(value))
    draft.rename(path)


def free_name(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}{number}"
    return name


def identity(options: Json) -> Json:
    session = ulid()
    color = COLORS[int.from_bytes(hashlib.sha256(session.encode()).digest()[:4]) % 8]
    defaults = {"name": f"agent-{session[-6:]}", "purpose": "", "model": "peer-model", "color": color}
    chosen = {key: options.get(key, default) for key, default in defaults.items()}
    return {"session_id": session, **chosen, "cwd": os.getcwd(), "explicit": options.get("explicit", False)}


def reply_to(prompt: Json, text: str) -> Json:
    """The `response` and `error` for a model that answered with this text."""
    if prompt.get("response_schema") is None:
        return {"response": text, "error": None}
    try:
        return {"response": decode(text), "error": None}
    except ValueError:
        return {"response": None, "error": "response not valid JSON"}


def next_hops(open_prompts: dict[str, Json], limit: int) -> int:
    """The count follows the newest open prompt."""
    hops = int(list(open_prompts.values())[-1]["hops"]) + 1 if open_prompts else 0
    if hops >= limit:
        raise ToolError("hops exceeded")
    return hops


def hub_folder(project: str) -> Path:
    return Path.home() / ".pi/coms-net/projects" / project
