#!/bin/sh
# demo.sh CAGE-EXEC
# Shows real commands allowed and denied, in a scratch home with a made-up key.
set -eu

launcher=$(realpath "$1")
scratch=$(mktemp -d /var/tmp/cage-demo.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM

export HOME="$scratch" GITHUB_TOKEN=made-up-token
mkdir "$HOME/.ssh" "$HOME/project"
echo 'a made-up key' >"$HOME/.ssh/id_ed25519"
cd "$HOME/project"
printf '#include <stdio.h>\nint main(void) { puts("Hello from the cage"); }\n' >hello.c

# show allowed|denied SCRIPT: stops the demonstration if the script does the other.
show() {
    printf "\n\$ cage-exec --preset agent-workspace -- sh -c '%s'\n" "$2"
    status=0
    "$launcher" --preset agent-workspace -- sh -c "$2" 2>&1 || status=$?
    case $status in
    0) outcome=allowed ;;
    125) outcome='the cage did not start' ;;
    *) outcome=denied ;;
    esac
    echo "=> $outcome"
    [ "$outcome" = "$1" ]
}

echo "A scratch home holds a project and a made-up ssh key. GITHUB_TOKEN is set."
show allowed 'cc -o hello hello.c && ./hello'
show denied 'cat ~/.ssh/id_ed25519'
show denied 'printenv GITHUB_TOKEN'
show denied 'echo "run me later" > .envrc'
