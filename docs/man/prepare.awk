# Reshapes a page of docs/ into the Markdown that lowdown makes a good manual page of.
# From the environment: name, section, summary, synopsis, folder (where docs/ is installed), and
# pages, which is "wharf.md=wharf(1) ..." for each document that has a manual page.

BEGIN {
	count = split(ENVIRON["pages"], pairs, " ")
	for (i = 1; i <= count; i++) {
		split(pairs[i], pair, "=")
		page_of[pair[1]] = pair[2]
		if (pair[2] != ENVIRON["name"] "(" ENVIRON["section"] ")")
			others = others (others == "" ? "" : ", ") reference(pair[2])
	}
}

function reference(page) {
	sub(/\(/, "**(", page)
	return "**" page
}

# A link to another document names its manual page, or else its file. The rest are just their text.
function without_links(text,    done, link, file) {
	while (match(text, /\[[^]]+\]\([^):]+\)/)) {
		done = done substr(text, 1, RSTART - 1)
		split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
		text = substr(text, RSTART + RLENGTH)
		file = link[2]
		sub(/#.*/, "", file)
		done = done link[1]
		if (file in page_of)
			done = done " (see " reference(page_of[file]) ")"
		else if (file ~ /\.md$/)
			done = done " (see *" file "*)"
	}
	return done text
}

function split_row(row, cells,    count, i) {
	gsub(/\\\|/, SUBSEP, row)
	gsub(/^\| *| *\| *$/, "", row)
	count = split(row, cells, / *\| */)
	for (i = 1; i <= count; i++)
		gsub(SUBSEP, "|", cells[i])
	return count
}

function sentence(text) {
	return text ~ /[.?]$/ ? text : text "."
}

# Sentences in columns do not fit a terminal, so a row becomes a tagged paragraph.
# A cell is labelled with its heading, unless that says only that it describes the row.
function print_row(row,    cells, text, i) {
	split_row(row, cells)
	for (i = 2; i <= columns; i++) {
		if (cells[i] == "")
			continue
		if (headings[i] ~ /^(Meaning|Does|What to know)$/ || (columns == 2 && headings[i] !~ / /))
			text = sentence(cells[i]) " " text
		else
			text = text (headings[i] == "" ? "" : headings[i] ": ") sentence(cells[i]) " "
	}
	sub(/ $/, "", text)
	printf "%s\n: %s\n\n", cells[1], text == "" ? "-" : text
}

NR == 1 {
	printf "# NAME\n\n%s - %s\n\n", ENVIRON["name"], ENVIRON["summary"]
	printf "# SYNOPSIS\n\n%s\n\n# DESCRIPTION\n", ENVIRON["synopsis"]
	next
}

/^```/ { is_code = !is_code }

# Those on adding a command or an operation are for people who have the source.
!is_code && /^## / { is_skipped = /^## Adding / }
is_skipped { next }

is_code || /^```/ { print; next }
/^## / { print toupper(substr($0, 2)); next }
/^###/ { print substr($0, 2); next }
/^!\[/ { next }
/^\|[-|: ]+$/ { next }
/^\|/ && !columns { columns = split_row(without_links($0), headings); next }
/^\|/ { print_row(without_links($0)); next }

{
	columns = 0
	print without_links($0)
}

END {
	printf "\n# SEE ALSO\n\n%s\n\n", others
	printf "Files whose names end in *.md* are in `%s`.\n", ENVIRON["folder"]
}
