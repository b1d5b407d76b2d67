#!/bin/sh
# Stands in for gh. It is linked into a scratch project's bin/, and gh.rs reads what it records.
books=$(dirname "$0")/../tmp/gh
[ -w "$books" ] || exit 70
number=0
until mkdir "$books/call-$number" 2>/dev/null; do number=$((number + 1)); done
call=$books/call-$number
printf '%s\0' "$@" >"$call/arguments"
pwd -P >"$call/folder"
for argument; do
    case $argument in - | --*=-) cat >"$call/input" && break ;; esac
done

answers="$books/$1${2:+ $2}"
turn=$(cat "$answers.turn" 2>/dev/null || echo 0)
next=$((turn + 1))
if [ -e "$answers/$next.out" ] || [ -e "$answers/$next.err" ]; then echo $next >"$answers.turn"; fi
[ ! -e "$answers/$turn.err" ] || { cat "$answers/$turn.err" >&2 && exit 1; }
[ ! -e "$answers/$turn.out" ] || cat "$answers/$turn.out"
