#!/bin/sh
# check-presets.sh CAGECTL FOLDER
# Fails if a preset allows more than its frozen copy in FOLDER, has none, or is gone.
set -eu

cagectl=$1
frozen=$2
status=0

listing=$("$cagectl" presets)
for name in $(echo "$listing" | cut -d' ' -f1); do
    if [ ! -f "$frozen/$name.json" ]; then
        echo "$name has no frozen copy; run: $cagectl presets $name >$frozen/$name.json" >&2
        status=1
    fi
done

for copy in "$frozen"/*.json; do
    name=$(basename "$copy" .json)
    if ! report=$("$cagectl" diff "$copy" "preset:$name"); then
        printf '%s\n' "$report" "$name is released: keep it, and loosen only a new version." >&2
        status=1
    fi
done
exit $status
