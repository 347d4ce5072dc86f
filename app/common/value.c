#include "value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>

#include <wharf/queue.h>

static const char *
skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

const char *
value_scan_size(const char *text, uint64_t most, uint64_t *value)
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
value_parse_time(const char *text, uint64_t *time_us)
{
	static const struct {
		const char *name;
		double us;
	} units[] = {{"", 1e6}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}};
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; unit != text && i < RTE_DIM(units); i++) {
		double us = number * units[i].us;

		if (strcasecmp(skip_blanks(unit), units[i].name) == 0 && (us == 0 || us >= 1) &&
		    us < 0x1p60) {
			*time_us = (uint64_t)llround(us);
			return true;
		}
	}
	return false;
}

bool
value_parse_switch(const char *text, bool *on)
{
	static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*on = i % 2 != 0;
			return true;
		}
	}
	return false;
}

const char *
policy_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_POLICY_DEFAULT] = "auto",	[WHARF_POLICY_NONE] = "none",
		[WHARF_POLICY_PLAIN] = "plain",		[WHARF_POLICY_SIGNED] = "signed",
		[WHARF_POLICY_ENCRYPTED] = "encrypted",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

const char *
queue_mode_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_QUEUE_WAIT] = "wait",
		[WHARF_QUEUE_OVERWRITE] = "overwrite",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}
