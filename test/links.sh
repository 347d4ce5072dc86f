#!/usr/bin/env bash
# Fails if a page links to a file or a heading that is not there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

anchors() {
	sed -nE '/^\x60{3}/,/^\x60{3}/d; s/^#+ //; T; s/[^[:alnum:]_ -]//g; y/ /-/; s/.*/\L&/p' "$1"
}

status=0
while IFS=: read -r page link; do
	file=${link%%#*}
	file=${file:+$(dirname "$page")/$file}
	file=${file:-$page}
	if [[ ! -e $file ]] || { [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); }; then
		echo "$page: $link leads nowhere" >&2
		status=1
	fi
done < <(grep -roP --include='*.md' '\]\(\K[^):\s]+(?=\))' README.md docs)
exit "$status"
