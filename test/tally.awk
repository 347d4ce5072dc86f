# Counts the tests in Meson's JSON log, which has a line for each test program.
# A Criterion program counts as the tests in its closing line; any other, as one.

function field(key) {
	match($0, "\"" key "\": \"[^\"]*\"")
	return substr($0, RSTART + length(key) + 5, RLENGTH - length(key) - 6)
}

{
	result = field("result")
	good = result == "OK"
	bad = 0
	if (match($0, /Passing: [0-9]+ \| Failing: [0-9]+/)) {
		split(substr($0, RSTART, RLENGTH), word, " ")
		good = word[2]
		bad = word[5]
	}
	if (result == "SKIP") {
		print "Skipped, for want of root: " field("name")
		bad = ENVIRON["CI"] == "true"
	} else if (result != "OK" && bad == 0) {
		# It timed out, or failed outside any one test.
		bad = 1
	}
	passed += good
	failed += bad
}

END {
	printf "%d passed, %d failed\n", passed, failed
	exit failed > 0 || passed == 0
}
