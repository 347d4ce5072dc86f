#!/usr/bin/env bash
# Prints the manual page for a document. See prepare.awk for the variables that it reads.
# Usage: page.sh LOWDOWN DOCUMENT VERSION VARIABLE=VALUE...
set -euo pipefail
declare -x name section "${@:4}"

day=$(date -u +%F -d "@${SOURCE_DATE_EPOCH:-$(stat -c %Y "$2")}")

# Smart typography would turn the -- of an option into a dash.
awk -f "${BASH_SOURCE[0]%/*}/prepare.awk" "$2" |
	"$1" -stman --out-no-smarty --parse-no-intraemph --parse-no-super --parse-no-metadata \
		-M "title=${name^^}" -M "section=$section" -M "date=$day" \
		-M "source=Wharf $3" -M "volume=Wharf Manual" |
	sed -E '
		# A terminal has no fixed-width font to tell literal text by.
		s/\\fC|\\f\(CB/\\fB/g
		s/\\f\(CI/\\fI/g
		# Options and names must survive being copied.
		/^\./!s/-/\\-/g
		s/^\.TH .*/.nr HY 0\n&\n.nh\n.ad l/
		s/^\.EX$/.RS 4\n&/
		s/^\.EE$/&\n.RE/
		# A heading begins a paragraph already.
		/^\.S[HS]$/{N;N;s/\n/ /;s/\n\.[LP]P$//}
	'
