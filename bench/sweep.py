#!/usr/bin/env python3
"""Time pihost's features through each interface, at a usual size and at ten times that.

Each figure is the median time from starting pihost until the end of the last reply is shown, in milliseconds. PIHOST
names the binary. `rg` and `fd` are timed too, if they are on PATH.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import procs
from agents import Pihost, write
from mock_llm import Call, MockLLM, Turn
from procs import Terminal
from race import DONE, TIMEOUT, expect, markdown

INTERFACES = ("print", "json", "rpc", "tui")
# These cannot be loaded beside the rest, or hold a run up on purpose.
APART = {"damage-control", "role-guard", "purpose-gate", "tilldone", "permissions"}
RANDOM = random.Random(13)
WORDS = ["".join(RANDOM.choices("abcdefghilmnoprstu", k=RANDOM.randint(2, 11))) for _ in range(5000)]


@dataclass
class Job:
    script: Sequence[Turn] = ()
    flags: Sequence[str] = ()
    proof: str = ""  # in the last request, if the work was done
    reset: Callable[[], object] = lambda: None
    rival: Sequence[str] = ()
    interfaces: Sequence[str] = INTERFACES
    env: dict[str, str] = field(default_factory=dict)


def prose(lines: int) -> str:
    return "".join(" ".join(RANDOM.choices(WORDS, k=7)) + "\n" for _ in range(lines))


def calling(tool: str, **arguments: object) -> list[Turn]:
    return [Turn(calls=(Call(tool, arguments),))]


def tree(agent: Pihost, files: int) -> None:
    for number in range(files):
        write(agent.project / f"src/{number % 47}/{number % 29}/{WORDS[number % 5000]}{number}.rs", prose(80))
    write(agent.project / "src/9/needle.toml", "fn needle_7() {}\n")


def start(_: Pihost, __: int) -> Job:
    return Job()


def first_start(agent: Pihost, _: int) -> Job:
    cache = agent.root / "cache"
    return Job(reset=lambda: shutil.rmtree(cache, ignore_errors=True), env={"XDG_CACHE_HOME": str(cache)})


def https(agent: Pihost, _: int) -> Job:
    key, certificate, models = agent.root / "key.pem", agent.root / "cert.pem", agent.home / ".pi/agent/models.json"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(f"{request} {extensions} -keyout {key} -out {certificate}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    listener, configured = socket.create_server(("127.0.0.1", 0)), json.loads(models.read_text())
    port = urlsplit(configured["providers"]["mock"]["baseUrl"]).port
    configured["providers"]["mock"]["baseUrl"] = f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
    write(models, configured)

    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)

    def serve() -> None:
        while True:
            plain, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for end in (plain, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            near = context.wrap_socket(plain, server_side=True)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=copy, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    # Beside the system's own certificates, so that reading those is counted.
    return Job(env={"SSL_CERT_FILE": str(certificate), "SSL_CERT_DIR": "/etc/ssl/certs"})


def grep(agent: Pihost, files: int) -> Job:
    tree(agent, files)
    rival = ["rg", "--hidden", r"fn needle_\d"]
    return Job(calling("grep", pattern=rival[-1]), ["--tools", "+grep"], "needle.toml", rival=rival)


def find(agent: Pihost, files: int) -> Job:
    tree(agent, files)
    rival = ["fd", "--hidden", "--glob", "*.toml"]
    return Job(calling("find", pattern=rival[-1]), ["--tools", "+find"], "needle.toml", rival=rival)


def edit(agent: Pihost, megabytes: int) -> Job:
    text = prose(megabytes * 9600) + "the old line\n" + prose(megabytes * 9600)
    script = calling("edit", path="big.txt", edits=[{"oldText": "the old line", "newText": "the new line"}])
    return Job(script, proof="Successfully", reset=lambda: write(agent.project / "big.txt", text))


def read(agent: Pihost, megabytes: int) -> Job:
    write(agent.project / "big.txt", prose(megabytes * 19_200) + "the last line\n")
    return Job(calling("read", path="big.txt", offset=megabytes * 19_200), proof="the last line")


def write_file(agent: Pihost, kilobytes: int) -> Job:
    call = Call("write", {"path": "new.rs", "content": prose(kilobytes * 19)})
    clear = (agent.project / "new.rs").unlink
    return Job([Turn(calls=(call,), delta_chars=40)], proof="Successfully", reset=lambda: clear(missing_ok=True))


def output(_: Pihost, lines: int) -> Job:
    return Job(calling("bash", command=f"seq {lines}"), proof=f"\\n{lines - 1}\\n")


def reply(_: Pihost, kilobytes: int) -> Job:
    text = (markdown().replace(DONE, "") * 10)[: kilobytes * 1000]
    return Job([Turn(text, calls=(Call("read", {"path": "none"}),), delta_chars=20)], proof="Step 0")


def skills(agent: Pihost, count: int) -> Job:
    for number in range(count):
        skill = f"---\nname: skill-{number}\ndescription: {prose(1)}---\n{prose(100)}"
        write(agent.home / f".pi/agent/skills/skill-{number}/SKILL.md", skill)
    return Job(proof=f"skill-{count - 1}")


def turns(agent: Pihost, count: int) -> Job:
    write(agent.project / "small.txt", "a few words\n")
    return Job(calling("read", path="small.txt") * count, proof="a few words")


def children(_: Pihost, count: int) -> Job:
    calls = tuple(Call("subagent", {"agent": "scout", "task": f"Look at part {number}."}) for number in range(count))
    return Job([Turn(calls=calls), *[Turn("Nothing is there.")] * count], ["--plugin", "subagent"], "Nothing is there")


def all_plugins(agent: Pihost, _: int) -> Job:
    export = [str(agent.binary()), "plugin", "export", str(agent.root / "plugins")]
    subprocess.run(export, env=agent.env, check=True, capture_output=True)
    names = {file.stem for file in (agent.root / "plugins").iterdir()} - APART
    return Job(flags=agent.extension_flags(sorted(names)))


def picker(agent: Pihost, count: int) -> Job:
    for number in range(count):
        stamp, name = "2026-01-01T00:00:00.000Z", f"00000000-0000-4000-8000-{number:012}"
        lines: list[object] = [
            {"type": "session", "version": 3, "id": name, "timestamp": stamp, "cwd": str(agent.project)}
        ]
        for at in range(100):
            message = {"role": "user", "content": f"{DONE} {prose(10)}", "timestamp": 0}
            ids = {"id": f"{at + 1:08x}", "parentId": f"{at:08x}" if at else None}
            lines.append({"type": "message", **ids, "timestamp": stamp, "message": message})
        write(agent.root / f"sessions/2026_{name}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    return Job(flags=["--session-dir", str(agent.root / "sessions"), "--resume"], interfaces=["tui"])


WORKLOADS: dict[Callable[[Pihost, int], Job], tuple[str, Sequence[int]]] = {
    start: ("", [0]),
    first_start: ("", [0]),
    https: ("", [0]),
    all_plugins: ("", [0]),
    grep: ("files", [5000, 50_000]),
    find: ("files", [5000, 50_000]),
    edit: ("MB", [1, 10]),
    read: ("MB", [1, 10]),
    write_file: ("KB", [50, 500]),
    output: ("lines", [100_000, 1_000_000]),
    reply: ("KB", [100, 1000]),
    skills: ("skills", [50, 500]),
    turns: ("turns", [500, 5000]),
    children: ("children", [8, 80]),
    picker: ("sessions", [300, 3000]),
}


def shown_at(agent: Pihost, job: Job, interface: str) -> float:
    argv, env = [*agent.tui(), *job.flags], agent.env | job.env
    if interface == "tui":
        with contextlib.closing(
            Terminal(argv if "--resume" in argv else [*argv, "go"], env, agent.project)
        ) as terminal:
            expect(terminal.shows(DONE, TIMEOUT), f"the end was not shown: {terminal.tail()}")
            return time.perf_counter()
    argv += {"print": ["-p", "go"], "json": ["--mode", "json", "go"], "rpc": ["--mode", "rpc"]}[interface]
    pipe, stdin = subprocess.PIPE, subprocess.PIPE if interface == "rpc" else subprocess.DEVNULL
    with subprocess.Popen(argv, env=env, cwd=agent.project, stdin=stdin, stdout=pipe, stderr=pipe) as process:
        if process.stdin:
            process.stdin.write(b'{"type":"prompt","message":"go"}\n')
            process.stdin.flush()
        has_ended, at = any(DONE.encode() in line for line in process.stdout or ()), time.perf_counter()
        problem = process.communicate()[1]
        expect(has_ended, f"the end was not shown: {problem[-400:]!r}")
        return at


def once(agent: Pihost, mock: MockLLM, job: Job, interface: str) -> float:
    def forget_earlier_body(index: int) -> None:
        if index:
            mock.requests[index - 1].body = b""

    job.reset()
    mock.load([*job.script, Turn(DONE)], forget_earlier_body)
    began = time.perf_counter()
    taken = shown_at(agent, job, interface) - began
    expect(not job.proof or job.proof.encode() in mock.requests[-1].body, f"no {job.proof!r} in the last request")
    return taken * 1e3


def rival(agent: Pihost, argv: Sequence[str]) -> float:
    began = time.perf_counter()
    subprocess.run([*argv, "."], cwd=agent.project, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1e3


def row(prepare: Callable[[Pihost, int], Job], size: int, runs: int, cache: str) -> str:
    with tempfile.TemporaryDirectory(prefix="sweep-") as root, MockLLM() as mock:
        agent = Pihost(Path(root), mock.base_url)
        agent.env["XDG_CACHE_HOME"] = cache
        job = prepare(agent, size)
        once(agent, mock, job, job.interfaces[0])
        cells = [
            f"{median(once(agent, mock, job, interface) for _ in range(runs)):,.0f}"
            if interface in job.interfaces
            else "-"
            for interface in INTERFACES
        ]
        if job.rival and shutil.which(job.rival[0]):
            cells.append(f"{job.rival[0]} {median(rival(agent, job.rival) for _ in range(runs)):,.0f}")
        return "".join(f"{cell:>10}" for cell in cells)


def main() -> None:
    names = {prepare.__name__: prepare for prepare in WORKLOADS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=list(names))
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    procs.isolate()
    print(" " * 28 + "".join(f"{interface:>10}" for interface in INTERFACES))
    with tempfile.TemporaryDirectory(prefix="sweep-cache-") as cache:
        for name in args.only:
            unit, sizes = WORKLOADS[names[name]]
            for size in sizes:
                label = f"{name}, {size:,} {unit}" if unit else name
                print(f"{label:<28}{row(names[name], size, args.runs, cache)}", flush=True)


if __name__ == "__main__":
    main()
