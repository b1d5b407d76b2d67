#!/usr/bin/env python3
"""What it costs to verify a signed bundle, and to load a plugin that is installed.

Usage: bundles.py PIHOST
"""

from __future__ import annotations

import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 41
MB = 1_000_000
START = ["--no-plugins", "--no-session", "--model", "openai/any", "--api-key", "unused", "-p", "/plugins"]
MILLISECONDS = {"µs": 0.001, "ms": 1.0, "s": 1000.0}


class Bench:
    def __init__(self, pihost: Path, root: Path) -> None:
        self.pihost, self.root = pihost, root
        usual_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        self.environment = {
            "PIHOST_TOOLS": str(usual_cache / "pihost/tools"),
            **os.environ,
            "PI_CODING_AGENT_DIR": str(root / "agent"),
            "XDG_CACHE_HOME": str(root / "cache"),
        }

    def run(self, *arguments: str) -> tuple[float, str]:
        """How many milliseconds the whole process took, and what it printed."""
        started = time.perf_counter()
        done = subprocess.run(
            [self.pihost, *arguments],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"pihost {' '.join(arguments)} failed:\n{done.stderr}")
        return (time.perf_counter() - started) * 1000, done.stdout

    def padded(self, name: str, size: int) -> None:
        """Writes a small plugin under this name, with `size` bytes more that do not compress."""
        component = (self.root / "bundled/pure-focus.wasm").read_bytes()
        component += custom_section("padding", random.Random(size).randbytes(size))
        component += custom_section("pihost-manifest", f"name: {name}\nversion: '1'".encode())
        (self.root / name).mkdir()
        (self.root / name / "plugin.wasm").write_bytes(component)

    def measure(self, name: str) -> None:
        bundle = f"{name}.pibundle"
        self.run("plugin", "pack", name, "--key", "key", "-o", bundle)
        self.run("plugin", "trust", name, "key.pub")
        verifying = median(self.run("plugin", "verify", bundle)[0] for _ in range(ROUNDS))
        self.run("plugin", "install", bundle, "--yes")
        pairs = [(self.run(*START), self.run("--plugin", name, *START)) for _ in range(ROUNDS)]
        added = median(loaded[0] - bare[0] for bare, loaded in pairs)
        loading = median(load_time(loaded[1]) for _, loaded in pairs)
        sizes = [file.stat().st_size / MB for file in (next((self.root / name).glob("*.wasm")), self.root / bundle)]
        figures = [f"{size:.1f} MB" for size in sizes] + [f"{took:.1f} ms" for took in (verifying, loading, added)]
        print(f"| {name} | {' | '.join(figures)} |")


def custom_section(name: str, data: bytes) -> bytes:
    contents = bytes([len(name)]) + name.encode() + data
    length = bytes(len(contents) >> shift & 0x7F | (0x80 if shift < 28 else 0) for shift in range(0, 35, 7))
    return b"\0" + length + contents


def load_time(report: str) -> float:
    found = re.search(r"loaded in ([\d.]+)(µs|ms|s)", report)
    if not found:
        sys.exit(f"the plugin did not load:\n{report}")
    return float(found[1]) * MILLISECONDS[found[2]]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(scratch))
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", bench.root / "key"], check=True)
        bench.run("plugin", "export", "bundled")
        print(
            "| Plugin | Component | Bundle | `plugin verify` | Load | Added to a whole run |\n|---|---|---|---|---|---|"
        )
        for name, size in [("small", 0), ("padded-18", 18 * MB), ("padded-100", 100 * MB)]:
            bench.padded(name, size)
            bench.measure(name)
        bench.run("plugin", "new", "python", "--lang", "python")
        bench.measure("python")


if __name__ == "__main__":
    main()
