#!/usr/bin/env bash
# Tests the VM itself, since every other test in it relies on what it passes on.
set -euo pipefail
self=$(readlink -f "${BASH_SOURCE[0]}")
vm=$(dirname "$self")/vm.sh

# expect WHAT FOUND PATTERN
expect() {
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $2 != $3 ]] || return 0
	printf '%s is wrong:\n%s\n' "$1" "$2" >&2
	exit 1
}

# One device's own traffic would bypass the veth, and with it any loss that a test asks for.
in_guest() {
	local sent=/sys/class/net/veth1/statistics/tx_packets

	printf '[%s]' "$@" "$TEST_WORD" "${OTHER:-unset}" "$PWD"
	ib_write_bw -d rxe0 -x 1 -n 100 -s 4096 -F &>/dev/null &
	until [[ $(ss -Hlt) ]]; do
		sleep 0.1
	done
	ib_write_bw -d rxe1 -x 1 -n 100 -s 4096 -F 127.0.0.1 &>/dev/null
	(($(<"$sent") >= 100)) && echo crossed >&2
	exit 7
}

[[ ${1:-} != --in-guest ]] || in_guest "${@:2}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/a b" && cd "$scratch/a b"
export VM_TIMEOUT=120

status=0
TEST_WORD='"x y' OTHER=set "$vm" "$self" --in-guest "it's" '' ' $ ' >out 2>err || status=$?
expect "standard error" "$(<err)" crossed
expect "standard output" "$(tr '[]' '<>' <out)" "<it's><>< \$ ><\"x y><unset><$PWD>"
expect "the status" "$status" 7

status=0
"$vm" sh -c 'echo c >/proc/sysrq-trigger' 2>err || status=$?
expect "a panic's report" "$(<err)" "vm: the VM stopped*Kernel panic*"
expect "a panic's status" "$status" 125
