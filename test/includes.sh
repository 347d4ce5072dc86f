#!/usr/bin/env bash
# Checks that includes point one way, as docs/architecture.md says, and never go round in a circle.
set -euo pipefail
cd "${1:-$(dirname "${BASH_SOURCE[0]}")/..}"

public='lib/include/wharf/*'
base="lib/base/* $public"
interface='drivers/+([^/]) drivers/common/spec.h'
# The programs have their own copy of what reads the configuration.
config='lib/config/* lib/base/quantity.h'

# A part, and what it may include besides its own files. The first that fits a file is its part.
rules=(
	"app/examples/* $public"
	"app/common/* $config $public"
	"app/cli/* app/common/* $config $public"
	"app/daemon/* app/common/* $config $public"
	"app/perf/* app/common/* $config $public"
	"lib/ofi/* $base"
	"lib/queue/client/* lib/queue/+([^/]) $base"
	"lib/queue/owner/* lib/queue/+([^/]) $base"
	"lib/queue/+([^/]) $base"
	"lib/core/* lib/transport/* lib/config/* $interface $base"
	"$config $public"
	"lib/transport/* $base"
	"drivers/common/* $interface $base"
	"drivers/ethdev/* drivers/common/* $interface $base"
	"drivers/shm/* drivers/common/* $interface $base"
	"drivers/sim/* drivers/common/* $interface $base"
	"drivers/udp/* drivers/common/* $interface $base"
	"drivers/verbs/* drivers/common/* $interface $base"
	"drivers/+([^/]) $interface $base"
	"$base"
	"$public"
)

status=0

complain() {
	echo "$1" >&2
	status=1
}

# Sets `allowed` to the patterns of a file's rule.
find_rule() {
	local rule

	for rule in "${rules[@]}"; do
		read -ra allowed <<<"$rule"
		# shellcheck disable=SC2053 # It is a pattern.
		[[ $1 != ${allowed[0]} ]] || return 0
	done
	allowed=()
	return 1
}

is_allowed() {
	local pattern

	for pattern in "${allowed[@]}"; do
		# shellcheck disable=SC2053
		[[ $1 != $pattern ]] || return 0
	done
	return 1
}

# resolve FILE NAME: sets `header` as the compiler would, or fails for one that is not Wharf's.
resolve() {
	local folder

	for folder in "${1%/*}" lib/include lib drivers app/common; do
		header=$folder/$2
		[[ -f $header ]] || continue
		[[ $header != *./* ]] || header=$(realpath --relative-to=. "$header")
		return 0
	done
	return 1
}

edges=
while read -r file; do
	find_rule "$file" || complain "$file: it is in no part: give its folder a rule in test/includes.sh"
	while IFS= read -r line; do
		[[ $line =~ ^\ *#\ *include\ *([\"\<])([^\"\>]*) ]] || continue
		# A name in angle brackets is not sought beside the file.
		[[ ${BASH_REMATCH[1]} == '"' ]] && beside=$file || beside=lib/include/
		resolve "$beside" "${BASH_REMATCH[2]}" || continue
		is_allowed "$header" || complain "$file: it may not include $header"
		edges+="$file $header"$'\n'
	done < <(grep include "$file")
done < <(find app drivers lib -name '*.[ch]' | sort)
tsort <<<"$edges" >/dev/null || complain "those headers include each other"
exit "$status"
