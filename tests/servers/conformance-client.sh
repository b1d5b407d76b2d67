#!/bin/sh
# The client that the MCP conformance suite runs: a user who adds the server at $1, has the model call its tool, and
# signs in whenever they are told to, though at most twice.
set -eu
exec </dev/null

given() {
    printf %s "${MCP_CONFORMANCE_CONTEXT-}" | sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"
}

set -- --url "$1" --exposure direct
case $MCP_CONFORMANCE_SCENARIO in
auth/basic-cimd) set -- "$@" --oauth-client-id https://conformance-test.local/client-metadata.json ;;
auth/pre-registration) set -- "$@" --oauth-client-id "$(given client_id)" --oauth-client-secret "$(given client_secret)" ;;
esac
"$PIHOST" mcp add it "$@"

for _ in 1 2; do
    said=$("$PIHOST" -p /mcp go 2>&1)
    case $said in
    *"/mcp login it"*) "$PIHOST" mcp login it ;;
    *) echo "$said" && exit ;;
    esac
done
"$PIHOST" -p /mcp go
