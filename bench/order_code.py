#!/usr/bin/env python3
"""Print a linker script that puts the functions which run at start-up next to each other.

The kernel maps code 64 KiB or more at a time, so a scattered function costs far more memory than its size. PIHOST
names a release binary with its symbols. It needs valgrind.
"""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import procs
from agents import Pihost, write
from mock_llm import Call, MockLLM, Turn
from procs import Terminal
from race import DONE, TIMEOUT, expect

# A longer pattern would tell few more functions apart.
MAX_PATTERN = 100
# A crate's hash, or an offset that depends on the lengths of such hashes.
UNSTABLE = re.compile(r"Cs[0-9A-Za-z]{9,11}_|B[0-9A-Za-z]{0,2}_")


def traced(agent: Pihost) -> list[str]:
    output = f"--callgrind-out-file={agent.root}/calls.%p"
    valgrind = shutil.which("valgrind")
    if not valgrind:
        raise SystemExit("Install valgrind first.")
    return [valgrind, "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no", output]


def converse(agent: Pihost, mock: MockLLM) -> None:
    write(agent.project / "notes.txt", "a few words\n")
    script = [Turn(calls=(Call("read", {"path": "notes.txt"}),)), Turn(f"Some **text**.\n\n- {DONE}")]
    # The first run only fills the cache.
    for wrapper in ([], traced(agent)):
        mock.load(script)
        argv, nothing = [*wrapper, *agent.one_shot("hello")], subprocess.DEVNULL
        subprocess.run(argv, env=agent.env, cwd=agent.project, stdin=nothing, stdout=nothing, check=True)

    mock.load(script)
    with contextlib.closing(Terminal([*traced(agent), *agent.tui(), "hello"], agent.env, agent.project)) as terminal:
        expect(terminal.shows(DONE, TIMEOUT), f"the end was not shown: {terminal.tail()}")
        for keys in ("typed", "\x03", "\x04"):
            terminal.send(keys)
            terminal.run_for(1)
        terminal.run_for(TIMEOUT, lambda: all(file.stat().st_size for file in agent.root.glob("calls.*")))


def pattern(symbol: str) -> str:
    # The fixed prefix lets the linker reject most sections at once, which makes the link eight times as fast.
    return f".text.{UNSTABLE.sub('*', symbol)[:MAX_PATTERN].rstrip('*')}*"


def main() -> None:
    procs.isolate()
    with tempfile.TemporaryDirectory(prefix="order-") as root, MockLLM() as mock:
        converse(Pihost(Path(root), mock.base_url), mock)
        traces = "".join(file.read_text() for file in Path(root).glob("calls.*"))
    patterns = sorted({pattern(symbol) for symbol in re.findall(r"^fn=(_R\w+)", traces, re.MULTILINE)})
    print("/* Written by `./dev order-code`. A pattern that no longer matches does no harm. */")
    # Code that runs only once counts as unlikely, and there is little of it.
    print("SECTIONS { .text.start : { *(", *patterns, ") *(.text.unlikely.*) } } INSERT BEFORE .text;", sep="\n")


if __name__ == "__main__":
    main()
