#!/usr/bin/env bash
# Fuzzes one target from its seeds and kept findings: fuzz.sh BUILD_DIR TARGET [LIBFUZZER_FLAG...]
# With CORPUS set, it also goes on from that folder, and adds to it.
set -euo pipefail

programs=$1/test/fuzz
target=$2
kept=$(dirname "${BASH_SOURCE[0]}")/kept/$target
findings=$1/findings/$target

seeds=$(mktemp -d)
trap 'rm -rf "$seeds"' EXIT
"$programs/replay" "$target" --sow "$seeds"
[[ ! -d $kept ]] || cp "$kept"/* "$seeds"
mkdir -p "$findings" "${CORPUS:-$seeds}"

export UBSAN_OPTIONS=${UBSAN_OPTIONS:-halt_on_error=1:print_stacktrace=1}
# Reading the folder again by the clock would make a seeded run differ from the last.
# The entropic schedule takes fifty times as long as the target, when an input has so many edges.
"$programs/fuzzer" "$target" -reload=0 -entropic=0 -timeout=60 -print_final_stats=1 \
	-artifact_prefix="$findings/" "${@:3}" ${CORPUS:+"$CORPUS"} "$seeds"
