#!/bin/sh
# Builds the Python plugin in this folder into the component $OUT. The toolchain is kept under $PIHOST_TOOLS.
set -eu

# 0.26.0 panics on any world that exports a function named `init`.
version=0.25.1
# The CPython that this componentize-py puts in a component, whichever one runs the build.
guest_python=3.14
tools="$PIHOST_TOOLS/componentize-py-$version"

fail() {
    echo "error: $1" >&2
    exit 1
}

pip_install() {
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: "$@" >&2
}

python3 -c 'import pip, tomllib' 2>/dev/null ||
    fail "a Python plugin needs Python 3.11 or later, with pip. On Debian or Ubuntu, install python3-pip."
[ -f src/plugin.py ] || [ -f src/plugin/__init__.py ] || fail "src/plugin.py is missing. The plugin starts there."

if [ ! -d "$tools" ]; then
    echo "Installing the Python toolchain in $PIHOST_TOOLS. This happens once." >&2
    mkdir -p "$PIHOST_TOOLS"
    fresh=$(mktemp -d "$tools.XXXXXX")
    trap 'rm -rf "$fresh"' EXIT
    pip_install --target "$fresh" "componentize-py==$version" || fail "pip could not install componentize-py."
    # Another build may have got there first. None ever sees half an install.
    [ -d "$tools" ] || mv "$fresh" "$tools"
fi

packages=".build/lib/python$guest_python/site-packages"
mkdir -p .build
dependencies=$(python3 -c '
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("pyproject.toml").read_text("utf-8-sig")).get("project", {})
print("\n".join(project.get("dependencies", [])))') || fail "pyproject.toml could not be read."
if [ ! -d "$packages" ] || [ "$dependencies" != "$(cat .build/requirements.txt)" ]; then
    rm -rf "$packages"
    echo "$dependencies" >.build/requirements.txt
    [ -z "$dependencies" ] ||
        pip_install --target "$packages" --platform any --python-version "$guest_python" --no-compile \
            --requirement .build/requirements.txt ||
        fail "pip could not install the dependencies in pyproject.toml. Each needs a wheel with no native code."
    mkdir -p "$packages"
fi

# VIRTUAL_ENV keeps the packages of the Python that runs the build out of the component.
componentize_py() {
    log=$(RUST_BACKTRACE=0 VIRTUAL_ENV="$PWD/.build" PYTHONPATH="$tools" \
        python3 "$tools/bin/componentize-py" --quiet --wit-path pihost-sdk/wit "$@" 2>&1) && return
    case $log in
    *"trapping stub: pihost:plugin/"*)
        fail "a module's top level calls ${log##*pihost:plugin/}, but it runs during the build, with no host.
Move the call into a handler, or into a function marked @runtime.on_start."
        ;;
    # The tool's own traceback comes first. It knows src as /0.
    *) fail "$(printf '%s\n' "${log#*AssertionError: }" | sed 's|"/0/|"src/|')" ;;
    esac
}

# It leaves bytecode beside what it imports, so it gets copies.
rm -rf .build/bindings .build/src .build/sdk
cp -RL src .build/src
cp -RL pihost-sdk .build/sdk
componentize_py bindings .build/bindings
componentize_py componentize --python-path .build/src --python-path .build/sdk --output "$OUT" pihost_entry
