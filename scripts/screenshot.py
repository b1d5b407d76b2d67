#!/usr/bin/env python3
"""Draws a screen of the real program, which runs in tmux against a scripted model, in a scratch home.

It needs tmux and git, and Chromium for a .png.
"""

from __future__ import annotations

import argparse
import contextlib
import html
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 60

FILES = {
    "cart.py": 'def total(items, discount=0):\n    """The price of a cart, in cents."""\n'
    "    subtotal = sum(i.price for i in items)\n    return subtotal - discount\n",
    "check.py": "from types import SimpleNamespace as Item\nfrom cart import total\n\n"
    "assert total([Item(price=300, qty=2), Item(price=500, qty=1)]) == 1100\nprint('1 passed')\n",
}
PROMPT = "The cart total is too low. Fix it."
ANSWER = """`total` ignored the **quantity**. It is fixed, and the check passes.

| Cart | Before | After |
|---|--:|--:|
| 2 mugs, 1 kettle | $8.00 | $11.00 |

A discount can still exceed the subtotal. To stop that:

```python
return max(subtotal - discount, 0)  # never a refund
```"""
EDIT = {"path": "cart.py", "edits": [{"oldText": "i.price for", "newText": "i.price * i.qty for"}]}
# A reply is text, or a tool's name and arguments.
Reply = str | tuple[str, dict[str, Any]]
REPLIES: list[Reply] = [
    ("read", {"path": "cart.py"}),
    ("edit", EDIT),
    ("bash", {"command": "python3 check.py"}),
    ANSWER,
    ("bash", {"command": "git branch -D old-checkout"}),
]
# What to type after the conversation, and a text that shows that the screen has come.
SCREENS = {
    "conversation": ("", ""),
    "dialog": ("Delete the old branch.", "y allows"),
    "model": ("/model", "scripted-small"),
    "tree": ("/tree", "Session tree"),
    "settings": ("/settings", "Theme"),
}


def events(reply: Reply, request_bytes: int) -> bytes:
    delta: dict[str, Any] = {"content": reply}
    if not isinstance(reply, str):
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{request_bytes}", "type": "function", "function": function}]}
    choice = {"delta": delta, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
    usage = {"prompt_tokens": request_bytes // 4, "completion_tokens": len(json.dumps(delta)) // 4}
    return f"data: {json.dumps({'choices': [choice], 'usage': usage})}\n\ndata: [DONE]\n\n".encode()


@contextlib.contextmanager
def scripted_model(replies: Sequence[Reply]) -> Iterator[str]:
    """Serves Chat Completions on loopback, and gives its address."""
    script = iter(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            self.wfile.write(events(next(script, "The script has run out."), len(request)))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


class Terminal:
    """A tmux server of our own, with the scratch home's environment."""

    def __init__(self, home: Path) -> None:
        self.home = home
        cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_CACHE_HOME": cache, "LANG": "C.UTF-8"}

    def run(self, *command: str) -> str:
        folder = self.home / "shop"
        return subprocess.run(command, cwd=folder, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def tmux(self, *arguments: str) -> str:
        return self.run("tmux", "-u", "-f", str(self.home / "tmux.conf"), "-S", str(self.home / "tmux"), *arguments)

    def submit(self, text: str) -> None:
        self.tmux("send-keys", "-l", text, ";", "send-keys", "Enter")

    def wait_for(self, text: str) -> str:
        """The screen with its colours, once it shows `text` and is still."""
        deadline, before = time.monotonic() + PATIENCE_SECONDS, ""
        while time.monotonic() < deadline:
            screen = self.tmux("capture-pane", "-peN")
            if screen == before and text in self.tmux("capture-pane", "-p"):
                return screen
            before = screen
            time.sleep(0.3)
        sys.exit(f"The screen never settled with {text!r} on it:\n{before}")


@contextlib.contextmanager
def start(command: Sequence[str], size: Sequence[str], theme: str, replies: Sequence[Reply]) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as scratch, scripted_model(replies) as address:
        terminal = Terminal(Path(scratch).resolve())
        cost = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
        models = [{"id": f"scripted-{name}", "contextWindow": 64000, "cost": cost} for name in ("model", "small")]
        provider = {"baseUrl": address, "api": "openai-completions", "apiKey": "none", "models": models}
        files = {f"shop/{name}": text for name, text in FILES.items()} | {
            ".pi/agent/models.json": json.dumps({"providers": {"local": provider}}),
            ".pi/agent/settings.json": json.dumps({"theme": theme}),
            "tmux.conf": "set -g status off\nset -g remain-on-exit on\n",
        }
        for name, text in files.items():
            (terminal.home / name).parent.mkdir(parents=True, exist_ok=True)
            (terminal.home / name).write_text(text)
        terminal.run("git", "init", "--quiet", "--initial-branch", "main")
        terminal.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "env", "COLORTERM=truecolor", *command)
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server")


@dataclass(frozen=True)
class Style:
    color: str = ""
    background: str = ""
    # The numbers that turn on bold (1), dim (2), italic (3), underline (4), reverse (7) and strike-through (9).
    marks: frozenset[int] = frozenset()

    def after(self, parameters: str) -> Style:
        """The style after one SGR sequence."""
        style, codes = self, (int(code.split(":")[0] or 0) for code in parameters.split(";"))
        for code in codes:
            if code in (38, 48):
                is_indexed = next(codes) == 5
                color = indexed(next(codes)) if is_indexed else "#" + bytes(itertools.islice(codes, 3)).hex()
            elif code % 10 < 8 and code // 10 in (3, 4, 9, 10):
                color = indexed(code % 10 + (8 if code >= 90 else 0))
            elif code in (39, 49):
                color = ""
            else:
                off = {1, 2} if code == 22 else {code - 20}
                style = replace(style, marks=style.marks - off | {code} & {1, 2, 3, 4, 7, 9}) if code else Style()
                continue
            style = replace(style, color=color) if code // 10 in (3, 9) else replace(style, background=color)
        return style


def indexed(index: int) -> str:
    if index < 16:
        rgb = [(205 if index >> bit & 1 else 0) + (50 if index >= 8 else 0) for bit in range(3)]
    elif index < 232:
        rgb = [(0, 95, 135, 175, 215, 255)[(index - 16) // place % 6] for place in (36, 6, 1)]
    else:
        rgb = [8 + 10 * (index - 232)] * 3
    return "#" + bytes(rgb).hex()


def cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 15, 9, 18, 14
FONTS = "DejaVu Sans Mono,Menlo,Consolas,monospace"
MARKS = {
    1: 'font-weight="bold"',
    2: 'opacity=".6"',
    3: 'font-style="italic"',
    4: 'text-decoration="underline"',
    9: 'style="text-decoration:line-through"',
}


def runs(screen: str) -> Iterator[tuple[int, list[int], str, Style]]:
    """Each stretch of one style: its row, the column of each character and of its end, and its text."""
    style = Style()
    for row, line in enumerate(re.sub(r"\x1b\]8;.*?\x1b\\", "", screen).split("\n")):
        columns = [0]
        for parameters, text in re.findall(r"\x1b\[([\d;:]*)m|([^\x1b]+)", line):
            if text:
                columns = list(itertools.accumulate(map(cells, text), initial=columns[-1]))
                yield row, columns, text, style
            else:
                style = style.after(parameters)


def picture(screen: str, size: Sequence[str], theme: str) -> tuple[str, int, int]:
    """An SVG of the screen as a terminal with the theme's colours would show it, and its width and height."""
    variables = json.loads((REPOSITORY / "themes" / f"{theme}.json").read_text())["vars"]
    width, height = int(size[0]) * CELL_WIDTH + 2 * MARGIN, int(size[1]) * CELL_HEIGHT + 2 * MARGIN
    panels, texts = [], []
    for row, columns, text, style in runs(screen):
        color, background = style.color or variables["ink"], style.background
        if 7 in style.marks:
            color, background = background or variables["page"], color
        *lefts, right = (MARGIN + column * CELL_WIDTH for column in columns)
        top = MARGIN + row * CELL_HEIGHT
        if background:
            box = f'x="{lefts[0]}" y="{top}" width="{right - lefts[0]}" height="{CELL_HEIGHT}"'
            panels.append(f'<rect {box} fill="{background}"/>')
        if text := text.rstrip():
            # Each character is placed, so that the columns line up in whichever font the reader has.
            place = f'x="{" ".join(map(str, lefts[: len(text)]))}" y="{top + FONT_SIZE - 1}"'
            marks = "".join(f" {attribute}" for mark, attribute in MARKS.items() if mark in style.marks)
            content = html.escape(text).replace(" ", "\N{NO-BREAK SPACE}")
            texts.append(f'<text {place} fill="{color}"{marks}>{content}</text>')
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f'<rect width="100%" height="100%" rx="8" fill="{variables["page"]}"/>',
        *['<g shape-rendering="crispEdges">', *panels, "</g>"],
        *[f'<g font-family="{FONTS}" font-size="{FONT_SIZE}">', *texts, "</g>"],
        "</svg>\n",
    ]
    return "\n".join(lines), width, height


def save(svg: str, width: int, height: int, output: Path) -> None:
    if output.suffix != ".png":
        output.write_text(svg)
        return
    browser = shutil.which("chromium") or shutil.which("google-chrome") or sys.exit("A .png needs Chromium.")
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "screen.svg")
        page.write_text(svg)
        flags = ["--headless", "--hide-scrollbars", "--disable-background-networking", "--disable-component-update"]
        flags += [f"--user-data-dir={scratch}/profile", f"--window-size={width},{height}"]
        # Chromium refuses to sandbox itself as root.
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        subprocess.run([browser, *flags, f"--screenshot={output}", page.as_uri()], check=True, capture_output=True)


def dimensions(text: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError("give columns and rows, such as 80x24")
    return match.groups()


def main() -> None:
    themes = sorted(path.stem for path in (REPOSITORY / "themes").glob("*.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pihost", type=Path, help="the program")
    parser.add_argument("--screen", choices=SCREENS, default="conversation")
    parser.add_argument("--size", type=dimensions, default="88x29", help="columns and rows (default: %(default)s)")
    parser.add_argument("--theme", choices=themes, default="dark", metavar="NAME")
    parser.add_argument("--output", type=Path, default=REPOSITORY / "docs/screenshot.svg", help="an .svg or a .png")
    options = parser.parse_args()
    if not shutil.which("tmux"):
        sys.exit("This needs tmux.")

    with start([str(options.pihost.resolve()), PROMPT], options.size, options.theme, REPLIES) as terminal:
        screen = terminal.wait_for("refund")
        typed, expected = SCREENS[options.screen]
        if typed:
            terminal.submit(typed)
            screen = terminal.wait_for(expected)
    save(*picture(screen, options.size, options.theme), options.output.resolve())
    print(options.output)


if __name__ == "__main__":
    main()
