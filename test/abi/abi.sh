#!/usr/bin/env bash
# Records the ABI, or checks that it is still kept. See docs/install.md.
#
# What is described is a stub of libwharf.so, made from the public headers and the version map. It
# takes a second, always has debug information, and has no private type in it. The compiler holds
# the real functions to the same headers, and `exports` holds the real symbols to the stub's.
set -euo pipefail
export LC_ALL=C

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
lib=${ABI_SOURCE:-$here/../../lib}
record=${ABI_RECORD:-$here}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "abi: $*" >&2
	exit 1
}

compile() {
	(cd "$work" && gcc -std=gnu2x -I "$lib/include" -include all.h "$@")
}

make_stub() {
	local major

	(cd "$lib/include" && printf '#include <%s>\n' wharf/*.h) >"$work/all.h"
	compile -fsyntax-only -aux-info prototypes -x c /dev/null
	sed -nE 's/^.*\*\/ extern (.*\<wharf_\w+ \(.*\));$/\1 { __builtin_trap(); }/p' \
		"$work/prototypes" >"$work/stub.c"
	major=$(sed -n 's/^#define WHARF_VERSION_MAJOR //p' "$lib/include/wharf/version.h")
	compile -g -shared -nostdlib -fPIC -fvisibility=hidden -o stub.so stub.c \
		-Wl,-soname,"libwharf.so.$major" -Wl,--version-script="$lib/wharf.map"
}

describe_types() {
	local name

	abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
		--no-parameter-names --short-locs --type-id-style hash "$work/stub.so" >"$work/wharf.abi"
	while read -r name; do
		grep -qE "<(class|union)-decl name='$name' size-in-bits" "$work/wharf.abi" ||
			fail "no function's parameters lead to $name, so abidw cannot see it"
	done < <(sed -nE 's/^(struct|union) (wharf_\w+) \{.*/\2/p' "$lib"/include/wharf/*.h)
}

# abidw sees no macro, nor an enum that is kept in an integer field.
describe_constants() {
	{
		compile -E -dM -x c /dev/null |
			sed -nE '/ WHARF_(API|VERSION_\w+) /d; s/^#define (WHARF_\w+) .+/\1/p
				s/^#define (WHARF_\w+)\(\w+\) .*/\1(1)/p'
		compile -E -P -x c /dev/null | grep -oE '\<WHARF_\w+'
	} | sort -u | sed 's/.*/SHOW(&);/' >"$work/constants.h"
	compile -o show -x c - <<'END'
#include <stdio.h>
#define SHOW(name) \
	printf(_Generic((name), char *: "%s = \"%s\"\n", int: "%s = %d\n", unsigned: "%s = %#x\n", \
			long: "%s = %ld\n", unsigned long: "%s = %#lx\n"), #name, name)
int main(void) {
#include "constants.h"
}
END
	"$work/show" | sort >"$work/constants.txt"
}

check() {
	local lost status=0

	awk -f "$here/ungrow.awk" "$record/wharf.abi" "$work/wharf.abi" >"$work/ungrown.abi"
	abidiff --no-default-suppression --no-added-syms "$record/wharf.abi" "$work/ungrown.abi" ||
		status=1
	lost=$(comm -23 "$record/constants.txt" "$work/constants.txt")
	[[ -z $lost ]] || printf 'Constants that have changed or gone:\n%s\n' "$lost"
	[[ $status == 0 && -z $lost ]] ||
		fail "this would break programs that were built against the last release"
	echo "The ABI is kept: $(grep -c '<function-decl ' "$record/wharf.abi") functions," \
		"$(wc -l <"$record/constants.txt") constants"
}

# gold lists the bounds of segments, and local symbols, among the dynamic ones.
exports_of() {
	objdump -p "$1" | grep SONAME || true
	nm --dynamic --defined-only --extern-only "$1" | awk '$2 != "A" { print $3 }' | sort
}

# exports SHARED ARCHIVE [PROVIDER]
exports() {
	local strays

	diff <(grep -oE '\<wharf_\w+ \(' "$work/stub.c" | tr -d ' (' | sort) \
		<(sed -nE 's/^\t(wharf_\w+);$/\1/p' "$lib/wharf.map" | sort) ||
		fail "the headers (<) and lib/wharf.map (>) name different functions"
	diff <(exports_of "$work/stub.so") <(exports_of "$1") ||
		fail "what is declared (<) is not what $1 exports (>)"
	strays=$(nm "$work/stub.so" | awk '$2 == "t" && $3 ~ /^wharf_/ { print $3 }')
	[[ -z $strays ]] || fail "these are declared without WHARF_API: $strays"
	strays=$(nm --defined-only --extern-only "$2" | awk 'NF == 3 && $3 !~ /^(wf|wharf)_/ { print $3 }')
	[[ -z $strays ]] || fail "in $2, these need wf_ or static, lest they clash with a program's: $strays"
	(($# < 3)) || [[ $(exports_of "$3") == fi_prov_ini ]] || fail "$3 must export just fi_prov_ini"
}

case ${1:-} in
check | record)
	make_stub
	describe_types
	describe_constants
	if [[ $1 == check ]]; then
		check
	else
		cp "$work/wharf.abi" "$work/constants.txt" "$record"
	fi
	;;
exports)
	make_stub
	"$@"
	;;
*)
	echo "usage: $0 check | record | exports SHARED ARCHIVE [PROVIDER]" >&2
	exit 2
	;;
esac
