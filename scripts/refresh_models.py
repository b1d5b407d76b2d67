#!/usr/bin/env python3
"""Rewrite host/model/data/models.jsonl from a release of the npm package @earendil-works/pi-ai.

Usage: refresh_models.py VERSION
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "host/model/data/models.jsonl"
APIS = {
    "anthropic-messages",
    "azure-openai-responses",
    "google-generative-ai",
    "mistral-conversations",
    "openai-completions",
    "openai-responses",
}
# The catalogue finds a model by the first two of these, so their order matters.
FIELDS = (
    "provider",
    "id",
    "name",
    "api",
    "baseUrl",
    "reasoning",
    "input",
    "contextWindow",
    "maxTokens",
    "cost",
    "thinkingLevelMap",
    "compat",
    "headers",
)


def chat_models(package: Path) -> Iterator[dict[str, object]]:
    with tarfile.open(package) as archive:
        for member in archive:
            path = Path(member.name)
            is_data = path.parent == Path("package/dist/providers/data") and not path.name.startswith(".")
            if is_data and path.suffix == ".json" and (file := archive.extractfile(member)):
                for api, models in json.load(file).items():
                    if api in APIS:
                        yield from (model for key, model in models.items() if key.startswith("chat:"))


def main(version: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", f"@earendil-works/pi-ai@{version}"], cwd=folder, check=True)
        models = list(chat_models(next(Path(folder).glob("*.tgz"))))
    if not models:
        sys.exit(f"version {version} has no model data; the catalogue is unchanged")
    kept = ({field: model[field] for field in FIELDS if field in model} for model in models)
    lines = sorted(json.dumps(model, separators=(",", ":"), ensure_ascii=False) + "\n" for model in kept)
    TARGET.write_text("".join(lines), encoding="utf-8")
    print(f"wrote {len(lines)} models")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
