set dotenv-load
set positional-arguments

target := absolute_path(env("CARGO_TARGET_DIR", "target"))
guests := "plugins examples tests/plugins sdk-guest/rust/sdk sdk-guest/rust/template"

[private]
default:
    @just --list --unsorted

# Build pihost, and start it in the folder that you are in
[no-cd]
run *args: build
    @exec "{{ target }}/release/pihost" "$@"

# Build target/release/pihost, with the bundled plugins inside it
build:
    @cargo build --release

# Write each bundled plugin to target/plugins/NAME.wasm
plugins: build
    @"{{ target }}/release/pihost" plugin export "{{ target }}/plugins"

# Run every test, or those whose names match
test *filter:
    cargo build --locked --workspace --bins --tests --examples
    PIHOST="$(realpath "${PIHOST:-{{ target }}/debug/pihost}")" cargo test --locked --workspace --no-fail-fast "$@"
    for guest in plugins examples sdk-guest/rust/sdk; do (cd $guest && CARGO_TARGET_DIR="{{ target }}/native-guests" cargo test --workspace --no-fail-fast "$@") || exit; done

# Check formatting and lints, in every language
lint:
    cargo fmt --all --check
    cargo clippy --locked --workspace --all-targets -- -D warnings
    for guest in {{ guests }}; do (cd $guest && cargo fmt --all --check && CARGO_TARGET_DIR="{{ target }}/native-guests" cargo clippy --workspace --all-targets -- -D warnings) || exit; done
    scripts/lint-sdks.sh

# Format everything, and regenerate the plugin API reference
fmt:
    for folder in . {{ guests }}; do (cd $folder && cargo fmt --all) || exit; done
    scripts/lint-sdks.sh --fix

# Measure what plugins cost. The argument is an optional damage-control rules file
bench rules="": build
    "{{ target }}/release/pihost" plugin build examples/ask-before-push
    cargo bench --bench plugins -- "$PWD/examples/ask-before-push/ask-before-push.wasm" {{ if rules == "" { "" } else { quote(absolute_path(rules)) } }}

# Set up llama.cpp and a tiny model for the tests, and print the folder for PIHOST_LLAMA
llama:
    @scripts/setup-llama.sh

# Install cargo-component, for the test that its output loads
cargo-component:
    command -v cargo-component || cargo install --locked --debug cargo-component@0.21.1
    # It looks for this target even when it builds for another, and an empty folder satisfies it.
    mkdir -p "$(rustc --print sysroot)/lib/rustlib/wasm32-wasip1"

# Rewrite the model catalogue from a release of @earendil-works/pi-ai
refresh-models version:
    scripts/refresh_models.py "$1"
