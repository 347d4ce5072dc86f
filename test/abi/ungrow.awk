# Given abidw's record and its description of today, prints the second without the fields that have
# been appended to structs that begin with `size`. abidiff's own way to allow those, a suppression,
# also hides other changes to the same struct.

function attribute(name) {
	match($0, name "='[^']*'")
	return substr($0, RSTART + length(name) + 2, RLENGTH - length(name) - 3)
}

NR == FNR {
	if (/<class-decl .*size-in-bits/) {
		name = attribute("name")
		bits = attribute("size-in-bits")
		first_field = FNR + 2
	}
	if (FNR == first_field && /<var-decl name='size'/)
		recorded_bits[name] = bits + 0
	next
}

/<class-decl .*size-in-bits/ && attribute("name") in recorded_bits {
	limit = recorded_bits[attribute("name")]
	if (attribute("size-in-bits") + 0 > limit)
		sub(/size-in-bits='[0-9]*'/, "size-in-bits='" limit "'")
}

/<\/class-decl>/ { limit = 0 }
/<data-member / { is_appended = limit && attribute("layout-offset-in-bits") + 0 >= limit }
!is_appended { print }
/<\/data-member>/ { is_appended = 0 }
