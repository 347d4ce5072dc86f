#include "quantity.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *
skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

const char *
wf_scan_size(const char *text, uint64_t most, uint64_t *value)
{
	static const char suffixes[] = "KMGT";
	const char *suffix;
	const char *unit;
	unsigned int shift = 0;
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	unit = skip_blanks(end);
	suffix = *unit != '\0' ? strchr(suffixes, toupper((unsigned char)*unit)) : NULL;
	if (suffix != NULL)
		shift = 10 * (suffix - suffixes + 1);
	if (errno != 0 || *value > most >> shift)
		return NULL;
	*value <<= shift;
	if (suffix == NULL)
		return end;
	/* Not "KB", which to many is 1000. */
	return unit + (strncasecmp(unit + 1, "iB", 2) == 0 ? 3 : 1);
}

bool
wf_parse_time(const char *text, uint64_t *time_us)
{
	static const struct {
		const char *name;
		double us;
	} units[] = {{"", 1e6}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}};
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; unit != text && i < sizeof(units) / sizeof(units[0]); i++) {
		double us = number * units[i].us;

		if (strcasecmp(skip_blanks(unit), units[i].name) == 0 && (us == 0 || us >= 1) &&
		    us < 0x1p60) {
			*time_us = (uint64_t)llround(us);
			return true;
		}
	}
	return false;
}
