#!/bin/sh
# Installs llama.cpp and converts a 135M-parameter model for it, outside the checkout. Prints the folder.
set -eu

folder=${XDG_CACHE_HOME:-$HOME/.cache}/pihost-dev/llama
converter=$(dirname "$0")/../../shared/tools/small-model
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "This needs micromamba, mamba or conda." >&2
    exit 1
}

if [ ! -x "$folder/env/bin/llama-server" ]; then
    "$conda" create --yes --quiet --prefix "$folder/env" --override-channels --channel conda-forge 'llama.cpp=*=cpu*' >&2
fi
if [ ! -f "$folder/model.gguf" ]; then
    if [ ! -f "$converter" ]; then
        echo "Put a GGUF file of SmolLM2-135M-Instruct at $folder/model.gguf, and run this again." >&2
        exit 1
    fi
    python3 -m venv "$folder/venv"
    "$folder/venv/bin/pip" install --quiet gguf huggingface_hub safetensors ml_dtypes >&2
    # The hub's client overflows on a timeout of more than 24 days, which is how a mirror may spell "none".
    HF_HUB_ETAG_TIMEOUT=3600 "$folder/venv/bin/python" "$converter" "$folder/partial.gguf" >&2
    mv "$folder/partial.gguf" "$folder/model.gguf"
fi
echo "$folder"
