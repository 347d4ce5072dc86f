#!/usr/bin/env bash
# Shows that abi.sh refuses each kind of incompatible change to the headers, and allows the rest.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export ABI_RECORD=$work
status=0

# try WHAT EXPECTED SCRIPT: edits the headers and the map with sed. abi.sh must then say EXPECTED.
try() {
	local -x ABI_SOURCE=$work/lib

	rm -rf "$ABI_SOURCE"
	cp -r "$work/original" "$ABI_SOURCE"
	sed -Ezi "$3" "$ABI_SOURCE"/include/wharf/*.h "$ABI_SOURCE/wharf.map"
	if diff -rq "$work/original" "$ABI_SOURCE" >/dev/null; then
		echo "FAILED, $1: the edit changed nothing"
		status=1
	elif [[ $("$here/abi.sh" check 2>&1 | tee "$work/said") == *"$2"* ]]; then
		echo "ok, $1: $2"
	else
		echo "FAILED, $1: expected \"$2\", and got:" && cat "$work/said"
		status=1
	fi
}

refused() { try "$1" "would break programs" "$2"; }
allowed() { try "$1" "The ABI is kept" "$2"; }

# append "struct NAME" TEXT
append() {
	printf '%s' "s/(\n$1 \{(\n[^}][^\n]*|\n\n[^\n]*)*)\n\};/\1\n$2\n};/;"
}

mkdir "$work/original"
cp -r "$here/../../lib"/{include,wharf.map} "$work/original"
"$here/abi.sh" record

options='struct wharf_loop_options'
refused "a function removed" 's/WHARF_API[^;]*wharf_version\(void\);//'
refused "a function in another version node" 's/WHARF_1\.0/WHARF_1.1/'
refused "a parameter added" 's/wharf_version\(void\);/wharf_version(int);/'
refused "a parameter's type changed" 's/(WHARF_API int wharf_cq_wait\([^)]*)uint64_t/\1uint32_t/'
refused "two fields of one type swapped" \
	's/(struct wharf_count \{[^}]*)successes;([^}]*)failures;/\1failures;\2successes;/'
refused "a field inserted" "s/($options \{\n\tsize_t size;)/\1 uint64_t early;/"
refused "a field changed, and another appended" \
	"$(append "$options" 'uint64_t late;') s/($options \{[^}]*)const char \*listen;/\1double listen;/"
refused "a request grown" "$(append 'struct wharf_request' 'uint64_t late;')"
refused "a completion grown" "$(append 'struct wharf_completion' 'uint64_t late;')"
refused "an enumerator inserted" 's/\tWHARF_OP_SEND = 1,/& WHARF_OP_EARLY,/'
refused "a flag's bit changed" 's/(define WHARF_ACCESS_READ\s+\(1u << )0/\130/'
refused "a limit changed" 's/(define WHARF_INLINE_MAX\s+)4096/\12048/'
allowed "a function, a flag, enumerators and a field added" \
	"s/wharf_version\(void\);/& WHARF_API int wharf_late(void);\n#define WHARF_LATE 1\n/
	s/\twharf_version;/&\n\twharf_late;/
	$(append "$options" 'uint64_t late;') $(append 'enum wharf_op' WHARF_OP_LATE)
	$(append 'enum wharf_state' WHARF_STATE_LATE)"
exit "$status"
