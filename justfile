set dotenv-load
set positional-arguments

target := absolute_path(env("CARGO_TARGET_DIR", "target"))
pihost := target / "release/pihost"
open-stacks := quote(justfile_directory() / "scripts/open-stacks.sh") + " " + quote(pihost)
guests := "plugins examples tests/plugins sdk-guest/rust/sdk sdk-guest/rust/template"

[private]
default:
    @just --list --unsorted

# Build pihost, and start it in the folder that you are in
[no-cd]
run *args: build
    @exec "{{ pihost }}" "$@"

# Build target/release/pihost, with the bundled plugins inside it
build:
    @cargo build --release

# Write each bundled plugin to target/plugins/NAME.wasm
plugins: build
    @"{{ pihost }}" plugin export "{{ target }}/plugins"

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

# Write a release archive and its checksum to target/dist
dist: build
    @scripts/dist.sh "{{ pihost }}" "{{ target }}/dist"

# Run every benchmark. It takes about half an hour, and needs an idle machine
[group("benchmarks")]
bench rules="": bench-race bench-sweep bench-screen (bench-plugins rules) bench-coms bench-bundles bench-servers bench-checkpoint bench-team bench-knowledge

# Race pihost against Pi, OpenCode and Codex, whichever bench/install-peers has installed
[group("benchmarks")]
bench-race *args: build
    PIHOST="{{ pihost }}" bench/race.py "$@"

# Time each feature through each interface, at two sizes
[group("benchmarks")]
bench-sweep *args: build
    PIHOST="{{ pihost }}" bench/sweep.py "$@"

# Measure what plugins cost. The argument is an optional damage-control rules file
[group("benchmarks")]
bench-plugins rules="": build
    "{{ pihost }}" plugin build examples/ask-before-push
    cargo bench --bench plugins -- "$PWD/examples/ask-before-push/ask-before-push.wasm" {{ if rules == "" { "" } else { quote(absolute_path(rules)) } }}

# Measure round trips between peers, and what one hub can carry
[group("benchmarks")]
bench-coms: build
    PIHOST="{{ pihost }}" cargo bench --bench coms

# Draw docs/screenshot.svg from the real program. --help lists other screens, sizes and themes
screenshot *args: build
    @scripts/screenshot.py "{{ pihost }}" "$@"

# Measure what frames, file search and child agents cost
[group("benchmarks")]
bench-screen *parts: build
    bench/screen.py "{{ target }}/release/pihost" "$@"

# Measure verifying signed bundles, and loading installed plugins
[group("benchmarks")]
bench-bundles: build
    bench/bundles.py "{{ pihost }}"

# Measure what MCP and language servers cost
[group("benchmarks")]
bench-servers: build servers
    bench/servers.py "{{ pihost }}"

# Measure what a checkpoint adds to a prompt in a repository of 100,000 files
[group("benchmarks")]
bench-checkpoint *args: build
    bench/checkpoint.py "{{ target }}/release/pihost" "$@"

# Measure how soon a team of five is at work, and its memory beside five Pi processes
[group("benchmarks")]
bench-team: build
    bench/team.py "{{ pihost }}"

# Measure a search of your notes, for wikis of several sizes
[group("benchmarks")]
bench-knowledge: build
    bench/knowledge.py "{{ pihost }}"

# Find the functions that run at start-up, for the linker to put together. It needs valgrind
[group("benchmarks")]
order-code:
    cargo rustc --release --bin pihost -- -C strip=none
    PIHOST="{{ pihost }}" bench/order_code.py > "{{ target }}/start-up.ld"
    mv "{{ target }}/start-up.ld" host/cli/start-up.ld

# Set up llama.cpp and a tiny model for the tests, and print the folder for PIHOST_LLAMA
llama:
    @scripts/setup-llama.sh

# Install Pi, for the tests that compare pihost with it
pi:
    @scripts/setup-pi.sh

# Install the MCP and language servers that the tests run
servers:
    @scripts/setup-servers.sh

# Install cargo-component, for the test that its output loads
cargo-component:
    command -v cargo-component || CARGO_PROFILE_DEV_DEBUG=false cargo install --locked --debug cargo-component@0.21.1
    # It looks for this target even when it builds for another, and an empty folder satisfies it.
    mkdir -p "$("$(PIHOST_TOOLS="{{ target }}" sh sdk-guest/rust/build.sh --toolchain)/rustc" --print sysroot)/lib/rustlib/wasm32-wasip1"

# Rewrite the model catalogue from a release of @earendil-works/pi-ai
refresh-models version:
    scripts/refresh_models.py "$1"

# Open each of these stacks in a new tmux or terminal window: `open minimal tilldone`
[group("stacks"), no-cd]
open +stacks: build
    @{{ open-stacks }} "$@"

# Open every stack, each in a window of its own
[group("stacks"), no-cd]
all: build
    @{{ open-stacks }} --all

# A one-line footer with a context meter
[group("stacks"), no-cd]
ext-minimal *args: build
    @exec "{{ pihost }}" --plugin ext-minimal "$@"

# No footer: only the conversation and the editor
[group("stacks"), no-cd]
ext-pure-focus *args: build
    @exec "{{ pihost }}" --plugin ext-pure-focus "$@"

# A two-line footer with tokens, cost and calls per tool
[group("stacks"), no-cd]
ext-tool-counter *args: build
    @exec "{{ pihost }}" --plugin ext-tool-counter "$@"

# Calls per tool, above the editor
[group("stacks"), no-cd]
ext-tool-counter-widget *args: build
    @exec "{{ pihost }}" --plugin ext-tool-counter-widget "$@"

# Declare the session's purpose before any prompt runs
[group("stacks"), no-cd]
ext-purpose-gate *args: build
    @exec "{{ pihost }}" --plugin ext-purpose-gate "$@"

# No work without a started task
[group("stacks"), no-cd]
ext-tilldone *args: build
    @exec "{{ pihost }}" --plugin ext-tilldone "$@"

# Switch persona with /system
[group("stacks"), no-cd]
ext-system-select *args: build
    @exec "{{ pihost }}" --plugin ext-system-select "$@"

# Commands and skills from .claude, .gemini and .codex
[group("stacks"), no-cd]
ext-cross-agent *args: build
    @exec "{{ pihost }}" --plugin ext-cross-agent "$@"

# A timeline of the session, with /replay
[group("stacks"), no-cd]
ext-session-replay *args: build
    @exec "{{ pihost }}" --plugin ext-session-replay "$@"

# Try themes with /theme, Ctrl+X and Ctrl+Q
[group("stacks"), no-cd]
ext-theme-cycler *args: build
    @exec "{{ pihost }}" --plugin ext-theme-cycler "$@"

# Let the model ask you several questions at once
[group("stacks"), no-cd]
ext-ask-user *args: build
    @exec "{{ pihost }}" --plugin ext-ask-user "$@"

# Named agents for the model, and /implement
[group("stacks"), no-cd]
ext-subagent *args: build
    @exec "{{ pihost }}" --plugin ext-subagent "$@"

# Agents in the background, with /sub
[group("stacks"), no-cd]
ext-subagent-widget *args: build
    @exec "{{ pihost }}" --plugin ext-subagent-widget "$@"

# A dispatcher and its team of agents
[group("stacks"), no-cd]
ext-agent-team *args: build
    @exec "{{ pihost }}" --plugin ext-agent-team "$@"

# A fixed chain of agents
[group("stacks"), no-cd]
ext-agent-chain *args: build
    @exec "{{ pihost }}" --plugin ext-agent-chain "$@"

# A blocked command ends the run
[group("stacks"), no-cd]
ext-damage-control *args: build
    @exec "{{ pihost }}" --plugin ext-damage-control "$@"

# A blocked command is refused, and the run goes on
[group("stacks"), no-cd]
ext-damage-control-continue *args: build
    @exec "{{ pihost }}" --plugin ext-damage-control-continue "$@"

# Approve each write and command
[group("stacks"), no-cd]
ext-permissions *args: build
    @exec "{{ pihost }}" --plugin ext-permissions "$@"

# Let the model read web pages
[group("stacks"), no-cd]
ext-web-fetch *args: build
    @exec "{{ pihost }}" --plugin ext-web-fetch "$@"

# Build plugins, themes, skills and agents for pihost
[group("stacks"), no-cd]
ext-pi-pi *args: build
    @exec "{{ pihost }}" --plugin ext-pi-pi "$@"

# A peer of the other agents on this machine: `local-coms --name planner`
[group("peers"), no-cd]
local-coms *args: build
    @exec "{{ pihost }}" --plugin coms --plugin ext-minimal "$@"

# A peer on the hub or NATS: `coms --name planner`
[group("peers"), no-cd]
coms *args: build
    @exec "{{ pihost }}" --plugin coms-net --plugin ext-minimal "$@"

# `coms`, on Claude Opus
[group("peers"), no-cd]
coms-opus *args: build
    @exec "{{ pihost }}" --plugin coms-net --plugin ext-minimal --model anthropic/claude-opus-5-5 "$@"

# `coms`, on GPT
[group("peers"), no-cd]
coms-gpt *args: build
    @exec "{{ pihost }}" --plugin coms-net --plugin ext-minimal --model openai/gpt-6.2-sol "$@"

# `coms`, on Gemini
[group("peers"), no-cd]
coms-gemini *args: build
    @exec "{{ pihost }}" --plugin coms-net --plugin ext-minimal --model google/gemini-4-argon "$@"

# A hub for this machine
[group("peers")]
coms-net-server *args: build
    @exec "{{ pihost }}" hub "$@"

# A hub for the local network. It needs PI_COMS_NET_AUTH_TOKEN
[group("peers")]
coms-net-server-lan *args: build
    @exec "{{ pihost }}" hub --host 0.0.0.0 "$@"

# Stop the hub, with SIGTERM to its recorded pid. Its agents wait for another
[group("peers")]
kill-server *args: build
    @"{{ pihost }}" hub --stop "$@"

# Stop the hub and its agents, with SIGINT to its recorded pid
[group("peers")]
kill-all *args: build
    @"{{ pihost }}" hub --stop-all "$@"
