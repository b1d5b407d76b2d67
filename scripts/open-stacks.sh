#!/bin/sh
# Starts pihost once for each stack, in the current folder: in new windows of tmux when inside it, else of a terminal.
#
# Usage: open-stacks.sh PIHOST --all | STACK...
# A stack's `ext-` may be left out. TERMINAL names the terminal to use.
set -eu

fail() { echo "$1" >&2 && exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }
quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

pihost=$1
shift
known=$(sed -n 's/^ext-\([a-z0-9-]*\):.*/\1/p' "$(dirname "$0")/../plugins/stacks.yaml")
# shellcheck disable=SC2086 # One word for each stack.
[ "$*" != --all ] || set -- $known
for stack; do
    echo "$known" | grep -qxF -- "${stack#ext-}" || fail "There is no stack \"$stack\". There are: $(echo "$known" | xargs)"
done

find_terminal() {
    if [ -n "${TMUX:-}" ]; then
        echo tmux
    elif [ -n "${TERMINAL:-}" ]; then
        has "$TERMINAL" || fail "TERMINAL is \"$TERMINAL\", and there is no such program."
        echo "$TERMINAL"
    elif [ "$(uname)" = Darwin ]; then
        echo open
    else
        for candidate in x-terminal-emulator gnome-terminal konsole xfce4-terminal kitty alacritty wezterm foot xterm; do
            if [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] && has $candidate; then echo $candidate && return; fi
        done
        fail "There is nowhere to open a window. Run this inside tmux, or set TERMINAL to a terminal program."
    fi
}

# A new window does not inherit our environment, and keys must stay off command lines. So it runs a private script,
# which deletes itself. The variables that describe a terminal are left for the new one to set.
launcher() {
    echo '#!/bin/sh'
    echo "rm -r $(quoted "$folder")"
    (unset TERM COLORTERM TERM_PROGRAM TERM_PROGRAM_VERSION TMUX TMUX_PANE COLUMNS LINES && export -p)
    echo "cd $(quoted "$PWD") && $(quoted "$pihost") --plugin $stack || { echo 'Enter closes this window.'; read -r _; }"
}

open_window() {
    case ${terminal##*/} in
    tmux) tmux new-window -d -n "$stack" sh "$script" ;;
    open) chmod u+x "$script" && open -a Terminal "$script" ;;
    gnome-terminal) "$terminal" -- sh "$script" ;;
    xfce4-terminal) "$terminal" -x sh "$script" ;;
    *) "$terminal" -e sh "$script" ;;
    esac || { rm -rf "$folder" && false; }
}

terminal=$(find_terminal)
for stack; do
    stack=ext-${stack#ext-}
    folder=$(mktemp -d)
    script=$folder/$stack.command
    launcher >"$script"
    # A terminal program may not return until its window closes.
    if [ "$terminal" = tmux ]; then open_window; else open_window </dev/null >/dev/null & fi
    echo "Opening $stack"
done
