#!/bin/sh
# Packs a built pihost into a release archive and its checksum, and prints the archive's path.
#
# Usage: dist.sh PIHOST FOLDER
set -eu

[ $# -eq 2 ] || { echo "Usage: $0 PIHOST FOLDER" >&2 && exit 2; }
pihost=$1
source=$(dirname "$0")/..
name=$("$pihost" --version | tr ' ' -)-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Laid out as a prefix, so that unpacking it into ~/.local installs it.
put() {
    mkdir -p "$(dirname "$stage/$name/$1")"
    cat >"$stage/$name/$1"
}
put bin/pihost <"$pihost"
put share/doc/pihost/LICENSE <"$source/LICENSE"
put share/doc/pihost/NOTICE.md <"$source/host/model/data/NOTICE.md"
for item in man:man/man1/pihost.1 bash:bash-completion/completions/pihost zsh:zsh/site-functions/_pihost \
    fish:fish/vendor_completions.d/pihost.fish; do
    "$pihost" completions "${item%%:*}" >"$stage/generated"
    put "share/${item#*:}" <"$stage/generated"
done
chmod -R u=rwX,go=rX "$stage/$name"
chmod 755 "$stage/$name/bin/pihost"

mkdir -p "$2"
COPYFILE_DISABLE=1 tar -czf "$2/$name.tar.gz" -C "$stage" "$name"
cd "$2"
if command -v sha256sum >/dev/null; then sha256sum "$name.tar.gz"; else shasum -a 256 "$name.tar.gz"; fi >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
