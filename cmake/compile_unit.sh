#!/usr/bin/env bash
# Usage: compile_unit.sh LINKER COMPILER... -o OBJECT -c UNIT
# Compiles a unit that includes the files of one folder. If that fails, as when two of them have a private name in
# common, it compiles each alone and joins the objects. An error that remains is then one file's own.
set -euo pipefail
linker=$1 object=${*: -3:1} unit=${*: -1}
compile=("${@:2:$#-5}")

if messages=$("${@:2}" 2>&1); then
    [ -z "$messages" ] || echo "$messages" >&2
    exit
fi
mapfile -t files < <([[ $unit != */Unity/* ]] || sed -n 's/^#include "\(.*\)"$/\1/p' "$unit")
[ ${#files[@]} -gt 1 ] || { echo "$messages" >&2 && exit 1; }

parts=()
trap 'rm -f "${parts[@]}"' EXIT
for file in "${files[@]}"; do
    parts+=("$object.${#parts[@]}.o")
    "${compile[@]}" -o "${parts[-1]}" -c "$file"
done
# This writes the list of headers for the whole unit.
"${compile[@]}" -w -E -o /dev/null "$unit"
"$linker" -r -o "$object" "${parts[@]}"
