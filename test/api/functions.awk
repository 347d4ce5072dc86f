# Reads the public headers, and fails unless each function's own comment says what it does, who may
# call it and how it fails. For those that return -errno, it writes the list that uniform.c calls.
function complain(what) {
	printf "%s:%d: %s: see the top of wharf/wharf.h\n", FILENAME, FNR, what >"/dev/stderr"
	status = 1
}

# FUNCTION(name, (its parameters' names), the same as variables)
function list(name, text,    parameters, count, i, word, variables, names) {
	# Hide the commas of a callback's own parameters.
	while (match(text, /\)\([^),]*,/))
		text = substr(text, 1, RSTART + RLENGTH - 2) "@" substr(text, RSTART + RLENGTH)
	count = text == "void" ? 0 : split(text, parameters, /, */)
	for (i = 1; i <= count; i++) {
		if (sub(/\[.*/, "", parameters[i]))
			sub(/[a-z_]+$/, "*&", parameters[i])
		word = parameters[i]
		sub(/\)\(.*/, "", word)
		match(word, /[a-z_]+$/)
		names = names (i > 1 ? ", " : "") substr(word, RSTART)
		variables = variables "static " parameters[i] "; "
	}
	gsub(/@/, ",", variables)
	printf "FUNCTION(%s, (%s), %s)\n", name, names, variables
}

function take(declaration,    name) {
	match(declaration, /wharf_[a-z_]+\(/)
	name = substr(declaration, RSTART, RLENGTH - 1)
	declaration = substr(declaration, RSTART + RLENGTH)
	sub(/\);$/, "", declaration)
	if (comment !~ /^\/\*\*\n \* [A-Z]/ || comment ~ /^\/\*\*\n \* Threads:/)
		complain(name " does not say what it does")
	if (comment !~ /\n \* Threads: (any|fast|waits|control|last|one|signal)\./)
		complain(name " does not say who may call it")
	if (comment !~ /\n \* Errors: [^\n]/)
		complain(name " does not say how it fails")
	if (comment !~ /\n \* Errors: none/)
		list(name, declaration)
}

/^\/\*\*/ { comment = "" }
/^\/\*\*|^ \*/ {
	comment = comment $0 "\n"
	next
}
/^WHARF_API / || declaration != "" {
	sub(/^[ \t]+/, "")
	declaration = declaration $0 " "
	if (!/;$/)
		next
	sub(/ $/, "", declaration)
	take(declaration)
	declaration = ""
}
{ comment = "" }
END { exit status }
