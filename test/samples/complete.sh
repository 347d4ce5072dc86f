#!/usr/bin/env bash
# The frozen samples have every kind that the headers have, and the dissector names values as they do.
set -euo pipefail
frozen=test/samples/frozen
status=0

# enumerators HEADER ENUM PREFIX: without the prefix, and without those that only bound the rest.
enumerators() {
	sed -n "/^enum $2 {/,/^};/s/^\t$3\([A-Z_]*\).*/\1/p" "$1" | grep -vE '(^|_)END$|^FIRST_NOTE$'
}

# expect FIELD NAMES
expect() {
	local name

	[[ -n $2 ]] || { echo "no names were found for $1" && status=1; }
	for name in $2; do
		grep -qwF -- "$1$name" "$frozen"/*.txt || { echo "no sample has $1$name" && status=1; }
	done
}

wire=lib/transport/wire.h
letter=lib/queue/letter.h
expect type= "$(enumerators $wire packet_type PACKET_)"
expect parameter= "$(enumerators $wire parameter_type PARAMETER_)"
expect frame= "$(enumerators $wire frame_type FRAME_)"
expect op= "$(enumerators $wire wire_op WIRE_OP_)"
expect protection= "$(enumerators $wire wire_protection PROTECTION_)"
expect subject= "$(enumerators $wire wire_subject SUBJECT_)"
expect options. "$(sed -nE '/OPTIONS|EXTRAS/d; s/^#define REQUEST_([A-Z_]+).*/\L\1/p' $wire)"
expect features. "$(sed -nE 's/^#define FEATURE_([A-Z_]+).*/\L\1/p' $wire)"
expect queue.ask= "$(enumerators $letter letter_ask ASK_)"
expect queue.tell= "$(enumerators $letter letter_tell TELL_)"
expect queue.flags. "$(sed -nE 's/^#define ASK_([A-Z_]+).*/\L\1/p' $letter)"

# As a plug-in, which is also how a user has it loaded for good.
home=$(mktemp -d)
trap 'rm -r "$home"' EXIT
install -D -t "$home/.local/lib/wireshark/plugins" app/wireshark/wharf.lua
env -i HOME="$home" PATH="$PATH" tshark -G values 2>/dev/null | grep -P '^V\twharf\.' |
	while IFS=$'\t' read -r _ field value name; do
		printf '    constant=%s %s=%d\n' "${field#wharf.}" "$name" "$value"
	done | grep -vE 'checksum.status|parameter PADDING' | sort >"$home/named"
grep -vE '=(flags|features|options|rights|queue.flags|queue.marks|wire|bit|queue) ' \
	"$frozen/constants.list" | sort | diff - "$home/named" || status=1
exit "$status"
