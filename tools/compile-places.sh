#!/bin/sh
# compile-places.sh PLACES names|linux|macos
# Prints a part of lib/rules/places.txt in the form that lib/rules/lists.h describes: the names at a
# project's top as C, or the places of one system.
set -eu
export LC_ALL=C

# One line for each path: folder, name, keyword and system, with tabs between.
rows=$(awk '
function refuse(why) {
    print FILENAME ":" FNR ": " why >"/dev/stderr"
    exit 1
}
function row(path, host,    folder, name) {
    sub(/\/\.$/, "", path)
    folder = path
    name = "."
    if (keyword ~ /^(service|engine)$/ && path ~ /\*/) {
        folder = "/"
        name = path
    } else if (match(path, /[^\/]*$/) > 1) {
        folder = substr(path, 1, RSTART - 1)
        name = substr(path, RSTART)
        if (folder ~ /\*/ || name ~ /\*.*\*/)
            refuse("a misplaced * in " path)
    }
    print folder "\t" name "\t" keyword "\t" host
}
function place(path, host) {
    if (path !~ /^@/) {
        row(path, host)
        return
    }
    if (host != "ON_MACOS")
        row("~/.config" substr(path, 2), "ON_LINUX")
    if (host != "ON_LINUX")
        row("~/Library/Application Support" substr(path, 2), "ON_MACOS")
}
/^#/ { next }
NF == 0 { folders = 0; next }
{
    gsub(/\\ /, "\001")
    first = 1
    host = "EVERYWHERE"
    if ($1 == "linux" || $1 == "macos")
        host = "ON_" toupper($(first++))
    keyword = $(first++)
    if (keyword == "in")
        folders = 0
    for (i = first; i <= NF; i++) {
        word = $i
        gsub(/\001/, " ", word)
        if (keyword == "in")
            in_folder[++folders] = word
        else if (keyword ~ /^(project|file|inert)$/) {
            if (word ~ /^.?\*|\*.*[*\/]/ || (keyword != "project" && word ~ /\/.*\//))
                refuse("a misplaced * or / in " word)
            print "-\t" word "\t" keyword "\t" host
        } else if (word ~ /^([~@%$\/]|\*\/)/)
            place(word, host)
        else if (!folders)
            refuse(word " is in no folder")
        else
            for (f = 1; f <= folders; f++)
                place(in_folder[f] "/" word, host)
    }
}' "$1")

# Sorted as strcasecmp orders, which the search among the names at a top relies on. With sort -f,
# "_" would come after the letters.
rows=$(printf '%s\n' "$rows" | awk -F '\t' '{ print tolower($1 FS $2) FS $0 }' | sort -u | cut -f3-)

if [ "$2" != names ]; then
    printf '%s\n' "$rows" | awk -F '\t' -v target="$2" '
function entry(keyword, text) { printf "%c%s\n", 64 + number[keyword], text }
BEGIN {
    n = split("in secret store token state runs programs skip autostart service engine", keywords, " ")
    for (i = 1; i <= n; i++)
        number[keywords[i]] = i
}
$1 == "-" || ($4 != "EVERYWHERE" && $4 != "ON_" toupper(target)) { next }
$1 != folder { entry("in", folder = $1) }
{ entry($3, $2) }
END { print "" }' | tr '\n' '\0'
    exit
fi

printf '#include "rules/lists.h"\n\n'
printf '%s\n' "$rows" | awk -F '\t' '
$1 == "-" {
    names[$3] = names[$3] "    \"" $2 "\",\n"
    count[$3]++
}
END {
    print "const char *const handoff_names[] = {\n" names["project"] "    NULL};"
    print "const size_t handoff_name_count = " count["project"] ";\n"
    print "const char *const plain_file_names[] = {\n" names["file"] "    NULL};"
    print "const char *const inert_names[] = {\n" names["inert"] "    NULL};"
}'
