#!/bin/sh
# Builds the Rust plugin in the current folder, and writes its core module to $OUT.
# A toolchain that has to be installed goes in $PIHOST_TOOLS. With --toolchain, it only prints that toolchain's folder.
set -eu

target=wasm32-unknown-unknown
# What conda-forge has with that target.
version=1.96.0

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

has_target() {
    [ -x "$1/cargo" ] && [ -x "$1/rustc" ] && [ -d "$("$1/rustc" --print target-libdir --target "$target" 2>/dev/null)" ]
}

environment="$PIHOST_TOOLS/rust-$version"

# Prints the folder of the first Rust that has the target.
installed() (
    set -f
    IFS=:
    for folder in $PATH "$environment/bin"; do
        has_target "$folder" && echo "$folder" && exit
    done
    exit 1
)

install() {
    for installer in micromamba mamba conda; do
        has "$installer" || continue
        echo "Installing Rust $version in $environment" >&2
        "$installer" create --quiet --yes --prefix "$environment" --override-channels --channel conda-forge \
            "rust=$version" "rust-std-$target=$version" >&2 && return
        echo "$installer could not install Rust." >&2
    done
    has rustup && rustup target add "$target" >&2
}

toolchain=$(installed || { install && installed; }) ||
    fail "a Rust plugin needs Rust with the $target target. Install rustup, then run: rustup target add $target"
if [ "${1-}" = --toolchain ]; then
    echo "$toolchain"
    exit
fi
PATH=$toolchain:$PATH

# Only cargo knows where the module goes: a workspace, CARGO_TARGET_DIR and its own settings all have a say.
messages=$(cargo build --release --lib --target "$target" --message-format json-render-diagnostics)
module=$(printf '%s\n' "$messages" | sed -nE 's/.*[[,]"(([^"\\]|\\.)*\.wasm)".*/\1/p' | sed -e '$!d' -e 's/\\\(.\)/\1/g')
[ -n "$module" ] || fail 'cargo built no WebAssembly module. Cargo.toml needs crate-type = ["cdylib"] under [lib]'
cat "$module" >"$OUT"
