# shellcheck shell=bash
# Running and counting checks. A check is a command, in which the first thing to fail ends it.
passed=0
failed=0

# Its output is shown only if it fails. `set -e` would not hold inside an `if`.
check() {
	local start=$SECONDS status

	set +e
	(
		set -ex
		"$@"
	) &>"$HOME/output"
	status=$?
	set -e
	if ((status == 0)); then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		tail -n 60 "$HOME/output"
	fi
	printf '%-6s %3d s  %s: %s\n' "$( ((status == 0)) && echo ok || echo FAILED)" \
		$((SECONDS - start)) "${PWD##*/}" "$*"
}

finish() {
	echo "$passed passed, $failed failed"
	exit $((failed > 0))
}

# A check that the later ones depend on.
must() {
	local before=$failed

	check "$@"
	((failed == before)) || finish
}

# wait_until COMMAND...
wait_until() {
	local tries

	for ((tries = 0; tries < 600; tries++)); do
		! "$@" || return 0
		sleep 0.1
	done
	return 1
}
