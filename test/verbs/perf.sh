#!/usr/bin/env bash
# wharf-perf on verbs, as its users run it. It needs the test VM.
set -euo pipefail
perf=$1

# expect SHARE OPTION...: every byte is right, and the NIC moves at least that share of them.
expect() {
	"$perf" --json --test bw --verify --warm-up 0.3 --count 8 --window 2 "${@:2}" |
		jq --exit-status --slurp --argjson share "$1" '.[0] |
			.driver == "verbs" and .count >= 8 and .errors == 0 and
			.offloaded_bytes >= $share * .count * .size' >/dev/null ||
		{
			echo "perf.sh: failed: ${*:2}" >&2
			exit 1
		}
}

# The run's end takes the server with it.
"$perf" --dev verbs,name=rxe0 --listen :7400 >/dev/null &
client=(--dev 'verbs,name=rxe1' --connect 198.18.0.1 --peer-timeout 30)
expect 0.9 "${client[@]}" --op write --size 1M --unregistered
expect 0.9 "${client[@]}" --op send --size 256K
# The first few go through the loop, until the key has come.
expect 0.5 "${client[@]}" --op read --size 4K --direct --count 400
expect 0.9 --dev verbs --op read --size 256K

# Enough for a loop with fewer buffers, and not for a transfer.
ulimit -l 2048
setpriv --bounding-set -ipc_lock "$perf" "${client[@]}" --op write --size 2M --count 3 --verify \
	2>&1 >/dev/null | grep -F 'warning: too little memory may be locked'
