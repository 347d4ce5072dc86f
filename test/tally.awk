# Counts the tests in Meson's JSON log, which has a line for each test program.
# One that prints Criterion's closing lines counts as the tests in them; any other, as one.

function field(key) {
	match($0, "\"" key "\": \"[^\"]*\"")
	return substr($0, RSTART + length(key) + 5, RLENGTH - length(key) - 6)
}

# Adds a program's closing lines to `good` and `bad`, and returns how many it has.
function add_totals(rest, lines, word) {
	for (lines = 0; match(rest, /Passing: [0-9]+ \| Failing: [0-9]+/); lines++) {
		split(substr(rest, RSTART, RLENGTH), word, " ")
		rest = substr(rest, RSTART + RLENGTH)
		good += word[2]
		bad += word[5]
		if (word[2] + word[5] == 0) {
			print "No test was chosen: " field("name")
			bad++
		}
	}
	return lines
}

{
	result = field("result")
	good = bad = 0
	if (add_totals($0) == 0)
		good = result == "OK"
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
