#!/bin/sh
# Installs the release of Pi that the tests compare pihost with, and a Node.js that can run it, outside the checkout.
# Prints the folder.
set -eu

version=1.11.0
folder=${XDG_CACHE_HOME:-$HOME/.cache}/pihost-dev/pi
PATH=$folder/node/bin:$PATH

# The tests' driver is TypeScript that Node.js runs as it is.
node_fits() {
    node -e 'process.exit(parseInt(process.versions.node) >= 26 ? 0 : 1)' 2>/dev/null
}

if ! node_fits; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "This needs Node.js 26 or later, or micromamba, mamba or conda." >&2
        exit 1
    }
    rm -rf "$folder/node"
    "$conda" create --yes --quiet --prefix "$folder/node" --override-channels --channel conda-forge 'nodejs=26.*' >&2
    hash -r
elif [ ! -x "$folder/node/bin/node" ]; then
    mkdir -p "$folder/node/bin"
    ln -sf "$(node -p process.execPath)" "$folder/node/bin/node"
fi

if [ "$(cat "$folder/version" 2>/dev/null)" != "$version" ]; then
    npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel error --save-exact \
        "@earendil-works/pi-coding-agent@$version" @types/node@26 >&2
    echo "$version" >"$folder/version"
fi
echo "$folder"
