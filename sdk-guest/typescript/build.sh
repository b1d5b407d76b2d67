#!/bin/sh
# Builds the TypeScript plugin in this folder into the component $OUT. The toolchain is kept under $PIHOST_TOOLS.
set -eu

packages="@bytecodealliance/componentize-js@0.23.0 @bytecodealliance/jco@1.43.0 @jridgewell/trace-mapping@0.3.31
esbuild@0.28.2 typescript@7.1.2"
tools="$PIHOST_TOOLS/typescript-$(echo "$packages" | cksum | cut -d ' ' -f 1)"

fail() {
    echo "error: $1" >&2
    exit 1
}

if ! command -v npm >/dev/null || ! node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)'; then
    fail "a TypeScript plugin needs Node.js 26 or later, with npm. Install them from https://nodejs.org."
fi
[ -f src/index.ts ] || fail "src/index.ts is missing. Its default export is the function that sets the plugin up."

if [ ! -d "$tools" ]; then
    echo "Installing the TypeScript toolchain in $PIHOST_TOOLS. This happens once." >&2
    mkdir -p "$PIHOST_TOOLS"
    fresh=$(mktemp -d "$tools.XXXXXX")
    trap 'rm -rf "$fresh"' EXIT
    # shellcheck disable=SC2086 # One word for each package.
    npm install --prefix "$fresh" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error $packages >&2 ||
        fail "npm could not install the toolchain."
    # Another build may have got there first. None ever sees half an install.
    [ -d "$tools" ] || mv "$fresh" "$tools"
fi
PATH="$tools/node_modules/.bin:$PATH"

if [ ! -d node_modules ] && node -e 'process.exit(Object.keys(require("./package.json").dependencies ?? {}).length ? 0 : 1)'; then
    fail "package.json has dependencies that are not installed. Run \`npm install\`."
fi

rm -rf .build
jco guest-types pihost-sdk/wit --out-dir .build/types --quiet
tsc --project .
NODE_PATH="$tools/node_modules" esbuild pihost-sdk/entry.ts --bundle --format=esm --target=es2024 --preserve-symlinks \
    --alias:plugin=./src/index.ts '--external:pihost:*' --sourcemap=external --sources-content=false \
    --outfile=.build/bundle.js --log-level=warning
{ printf 'var PIHOST_SOURCE_MAP = ' && cat .build/bundle.js.map; } >>.build/bundle.js

log=$(jco componentize .build/bundle.js --wit pihost-sdk/wit --disable http fetch-event --out "$OUT" 2>&1) || case $log in
*"unknown imported function"*)
    fail "a module's top level calls $(echo "$log" | sed -n 's/.*unknown imported function: //p'), but it runs during the
build, with no host. Move the call into the default export of src/index.ts."
    ;;
*) fail "$(printf '%s\n' "$log" | sed -e '/^    at /d' -e 's|bundle\.js:|.build/&|')" ;;
esac
