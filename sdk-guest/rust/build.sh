#!/bin/sh
# Builds the Rust plugin in the current folder, and writes its core module to $OUT.
# A toolchain that has to be installed goes in $PIHOST_TOOLS.
set -eu

target=wasm32-unknown-unknown
version=1.96.0

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

has_target() {
    has cargo && has rustc && [ -d "$(rustc --print target-libdir --target "$target" 2>/dev/null)" ]
}

use_environment() {
    [ -d "$1/lib/rustlib/$target" ] && [ -x "$1/bin/cargo" ] && PATH="$1/bin:$PATH"
}

find_toolchain() {
    has_target && return
    use_environment "${XDG_CACHE_HOME:-$HOME/.cache}/pihost-dev/rust-$version" && return
    environment="$PIHOST_TOOLS/rust-$version"
    use_environment "$environment" && return
    for installer in micromamba mamba conda; do
        has "$installer" || continue
        echo "Installing Rust $version in $environment" >&2
        "$installer" create --quiet --yes --prefix "$environment" --override-channels --channel conda-forge \
            "rust=$version" "rust-std-$target=$version" >&2 && use_environment "$environment" && return
        echo "$installer could not install Rust." >&2
    done
    has rustup && rustup target add "$target" >&2 && has_target && return
    fail "a Rust plugin needs Rust with the $target target. Install rustup, then run: rustup target add $target"
}

find_toolchain

# Only cargo knows where the module goes: a workspace, CARGO_TARGET_DIR and its own settings all have a say.
messages=$(cargo build --release --lib --target "$target" --message-format json-render-diagnostics)
module=$(printf '%s\n' "$messages" | sed -nE 's/.*[[,]"(([^"\\]|\\.)*\.wasm)".*/\1/p' | sed -e '$!d' -e 's/\\\(.\)/\1/g')
[ -n "$module" ] || fail 'cargo built no WebAssembly module. Cargo.toml needs crate-type = ["cdylib"] under [lib]'
cat "$module" >"$OUT"
