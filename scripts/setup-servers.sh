#!/bin/sh
# Installs the MCP and language servers that the tests run, outside the checkout. Prints the folder.
set -eu

packages="@modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/conformance@0.1.16
    typescript-language-server@6.1.0 typescript@6.0.3 typescript-native@npm:typescript@7.1.2 pyright@1.1.414"
folder=${XDG_CACHE_HOME:-$HOME/.cache}/pihost-dev/servers

# They run on the Node.js that is set up for Pi.
PATH=$("$(dirname "$0")/setup-pi.sh")/node/bin:$PATH

if [ "$(cat "$folder/packages" 2>/dev/null)" != "$packages" ]; then
    rm -rf "$folder"
    # shellcheck disable=SC2086 # One word for each package.
    npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel error --save-exact $packages >&2
    echo "$packages" >"$folder/packages"
fi
echo "$folder"
