#!/bin/sh
# Lints and type-checks all that is not Rust: Python, TypeScript, JavaScript, shell and C. Checks docs/plugin-api.md too.
#
# Usage: lint-sdks.sh [--fix]
# --fix formats, applies the linters' safe fixes and rewrites docs/plugin-api.md.
#
# It needs python3 with venv and pip, Node.js with npm, cargo, shellcheck, actionlint or a conda to install it, and what sdk-guest/c/build.sh names.
set -eu

python_linters="ruff==0.17.9 mypy==2.5.0"
node_linters="@biomejs/biome@2.6.13 typescript@7.1.2 @jridgewell/trace-mapping@0.3.31"
node_types=@types/node@26.6.13
wasm_tools=1.264.0

cd "$(dirname "$0")/.."
root=$PWD
cache="${XDG_CACHE_HOME:-$HOME/.cache}/pihost-dev"
linters="$cache/linters-$(echo "$python_linters $node_linters $wasm_tools" | cksum | cut -d ' ' -f 1)"
export PIHOST_TOOLS="${PIHOST_TOOLS:-$cache/tools}" RUFF_NO_CACHE=true MYPY_CACHE_DIR="$linters/mypy-cache"
PATH="$linters/bin:$linters/node_modules/.bin:$PATH"

case "$*" in
"") fix="" ;;
--fix) fix=yes ;;
*) echo "Usage: $0 [--fix]" >&2 && exit 2 ;;
esac

# shellcheck disable=SC2086 # One word for each package.
if [ ! -e "$linters/complete" ]; then
    python3 -m venv "$linters"
    "$linters/bin/pip" install --quiet --disable-pip-version-check $python_linters
    npm install --prefix "$linters" --ignore-scripts --no-audit --no-fund --loglevel error $node_linters
    CARGO_PROFILE_DEV_DEBUG=false cargo install wasm-tools --version "$wasm_tools" --locked --quiet --debug \
        --no-default-features --features component --root "$linters"
    touch "$linters/complete"
fi

# Inside $linters, so that the type checker finds its node_modules.
scratch=$(mktemp -d "$linters/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
for language in c python typescript; do
    cp -RL "sdk-guest/$language/template" "$scratch/$language"
done
failed=""

check() {
    echo "== $1"
    name=$1
    shift
    "$@" || failed="$failed, $name"
}

# on_files 'PATTERN ...' COMMAND...: runs COMMAND on the repository's files that match, committed or not.
on_files() {
    patterns=$1
    shift
    echo "$patterns" | xargs git ls-files -z --cached --others --exclude-standard -- | xargs -0 "$@"
}

# Building a copy of a template generates the bindings that its SDK is checked against.
build_template() {
    (cd "$scratch/$1" && OUT=plugin.wasm sh "$root/sdk-guest/$1/build.sh")
}

# Adds the plugins in tests/guests to a template's copy.
add_guests() {
    [ ! -d "tests/guests/$1" ] || cp tests/guests/"$1"/* "$scratch/$1/src"
}

type_python() {
    build_template python && add_guests python &&
        (cd "$scratch/python" && mypy src pihost-sdk/pihost pihost-sdk/pihost_entry.py)
}

type_typescript() {
    build_template typescript && add_guests typescript || return
    cat >"$scratch/typescript/all.json" <<'END'
{
  "extends": "./tsconfig.json",
  "compilerOptions": { "paths": { "pihost": ["./pihost-sdk/index.ts"], "plugin": ["./src/index.ts"] } },
  "include": ["src", "pihost-sdk", ".build/types/**/*.d.ts"]
}
END
    tsc --project "$scratch/typescript/all.json"
}

# The skill is JavaScript with its types in comments, since it runs with no build step.
type_dev_browser() {
    cp -R agents/skills/dev-browser "$scratch" && (cd "$scratch/dev-browser" &&
        npm install --prefix . --ignore-scripts --no-audit --no-fund --loglevel error "$node_types" &&
        tsc --checkJs --strict --noEmit --skipLibCheck --module nodenext --target es2023 --types node ./*.mjs)
}

# The driver of Pi's RPC client is checked against Pi's own types.
type_pi_driver() {
    pi=$(scripts/setup-pi.sh) && mkdir "$scratch/pi" && cp tests/tests/e2e/pi/*.mts "$scratch/pi" &&
        ln -s "$pi/node_modules" "$scratch/pi" &&
        (cd "$scratch/pi" && tsc --noEmit --strict --skipLibCheck --module nodenext --types node ./*.mts)
}

lint_workflows() {
    PATH="$PATH:$cache/actionlint/bin"
    command -v actionlint >/dev/null || "$(command -v micromamba || command -v mamba || echo conda)" create --yes --quiet \
        --prefix "$cache/actionlint" --override-channels --channel conda-forge actionlint || return
    actionlint
}

compile_c() {
    echo -Werror >>"$scratch/c/compile_flags.txt"
    build_template c
}

if [ "$fix" ]; then
    on_files '*.py' ruff check --quiet --fix-only
    on_files '*.py' ruff format --quiet
    on_files '*.ts *.mts *.mjs' biome check --write >/dev/null 2>&1 || true
    python3 scripts/wit_reference.py
fi

check "ruff check" on_files '*.py' ruff check --quiet
check "ruff format" on_files '*.py' ruff format --quiet --diff
check "mypy on scripts" on_files '*.py :!sdk-guest :!tests/guests' mypy --strict --scripts-are-modules
check "mypy on the SDK" type_python
check "biome" on_files '*.ts *.mts *.mjs' biome check --colors off --error-on-warnings
check "tsc" type_typescript
check "tsc on dev-browser" type_dev_browser
check "tsc on the tests" type_pi_driver
check "shellcheck" on_files '*.sh dev .ci/run bench/install-peers' shellcheck
check "actionlint" lint_workflows
check "clang" compile_c
check "docs/plugin-api.md" python3 scripts/wit_reference.py --check

[ -z "$failed" ] || { echo "Failed: ${failed#, }" >&2 && exit 1; }
