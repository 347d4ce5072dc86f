#!/usr/bin/env bash
# Runs commands that are divided by "then", so that they share a boot. It fails if any does.
set -uo pipefail
status=0
command=()

for word in "$@" "then"; do
	if [[ $word == "then" ]]; then
		"${command[@]}" || status=$?
		command=()
	else
		command+=("$word")
	fi
done
exit "$status"
