#!/usr/bin/env python3
"""Measures a dev-knowledge search of wikis of several sizes, from pihost's start to its exit.

Usage: knowledge.py PIHOST
"""

import itertools
import json
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = [0, 500, 5000]
WORDS_A_NOTE = 600
# No request is made, but pihost needs a model to start.
MODEL = {"baseUrl": "http://127.0.0.1:9/v1", "api": "openai-completions", "apiKey": "none", "models": [{"id": "none"}]}


def main(pihost: Path) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with tempfile.TemporaryDirectory() as scratch:
        home, wiki = Path(scratch), Path(scratch, ".pi/knowledge/wiki")
        for folder in [wiki, home / ".pi/agent", home / "project"]:
            folder.mkdir(parents=True)
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"bench": MODEL}}))
        command = [str(pihost), "-e", "dev-knowledge", "-p", f"/knowledge {words[5]} {words[300]} {words[4000]}"]
        for earlier, size in itertools.pairwise([0, *SIZES]):
            for number in range(earlier, size):
                body = " ".join(chance.choices(words, cum_weights=zipf, k=WORDS_A_NOTE))
                (wiki / f"{number}.md").write_text(f"---\ntitle: Note {number}\ntags: [a, b]\n---\n{body}\n")
            times = []
            for _ in range(6):
                started = time.perf_counter()
                subprocess.run(command, cwd=home / "project", env={"HOME": scratch}, check=True, capture_output=True)
                times.append(time.perf_counter() - started)
            # The first run compiles the plugin.
            print(f"{size} notes of {WORDS_A_NOTE} words: {statistics.median(times[1:]) * 1000:.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
