#!/bin/sh
# Builds the C files in this folder into the core module $OUT. The bindings generator is kept under $PIHOST_TOOLS.
set -eu

version=0.63.0
tools="$PIHOST_TOOLS/wit-bindgen-$version"

fail() {
    echo "error: $1" >&2
    exit 1
}

[ -f compile_flags.txt ] || fail "compile_flags.txt is missing. \`pihost plugin new NAME --lang c\` writes one to copy."
rm -rf .build
mkdir .build

# Many a clang cannot link WebAssembly, so try each.
for clang in ${WASI_SDK_PATH:+"$WASI_SDK_PATH/bin/clang"} clang clang-21 clang-20 clang-19 clang-18 ""; do
    [ -n "$clang" ] || fail "a C plugin needs clang with a WASI C library. On Debian or Ubuntu, install clang-19, lld-19,
wasi-libc and libclang-rt-19-dev-wasm32. Elsewhere, unpack wasi-sdk and set WASI_SDK_PATH to its folder."
    if echo '#include <stdio.h>' | "$clang" --target=wasm32-wasi -mexec-model=reactor -x c - -o .build/probe 2>/dev/null; then
        break
    fi
done

PATH="$tools/bin:$PATH"
if [ "$(wit-bindgen --version 2>/dev/null | cut -d ' ' -f 2)" != "$version" ]; then
    command -v cargo >/dev/null ||
        fail "a C plugin needs wit-bindgen $version on PATH, or cargo to build it. Rust comes from https://rustup.rs."
    echo "Building wit-bindgen in $PIHOST_TOOLS. This happens once, and takes about a minute." >&2
    CARGO_PROFILE_DEV_DEBUG=false cargo install wit-bindgen-cli --version "$version" --locked --quiet --debug \
        --no-default-features --features c --root "$tools" || fail "cargo could not build wit-bindgen."
fi

log=$(wit-bindgen c pihost-sdk/wit --out-dir .build 2>&1) || fail "$log"
# The flags are in a file so that clangd reads them too.
"$clang" @compile_flags.txt -mexec-model=reactor -Wl,--strip-debug \
    -fmacro-prefix-map=./= ./*.c pihost-sdk/*.c .build/plugin.c .build/plugin_component_type.o -o "$OUT"

# In the module's list of imports, one byte parts this name from that of the function.
calls=$(LC_ALL=C tr -c 'a-z0-9_' '\n' <"$OUT" | sed -n '/^wasi_snapshot_preview1$/{n;p;}' | xargs)
if [ -n "$calls" ]; then
    rm "$OUT"
    fail "this plugin uses parts of the C library that need system calls: $calls.
A plugin has none. For files, variables, time and randomness, call the functions in .build/plugin.h."
fi
