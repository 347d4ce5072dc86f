#!/usr/bin/env bash
# Runs a command while the test VM's link loses packets, those of rails included.
set -euo pipefail
[[ -d /run/vm/job ]] || {
	echo "lossy.sh: this changes the network: use ./run vm" >&2
	exit 2
}
tc qdisc add dev veth0 root netem loss 0.2% limit 10000
tc qdisc add dev veth1 root netem loss 0.2% limit 10000
"$@"
tc -s qdisc show dev veth0 | grep -q 'dropped [1-9]'
