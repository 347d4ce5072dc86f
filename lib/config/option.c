#include "config/option.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>

#include <wharf/address.h>

#include "base/quantity.h"

bool
wf_option_is_none(const char *text)
{
	return strcasecmp(text, "none") == 0;
}

static bool
parse_switch(const char *text, bool *on)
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

static bool
is_from_home(const char *text)
{
	return strncmp(text, "~/", 2) == 0;
}

bool
wf_option_is_path(const struct option_row *row, const char *text)
{
	bool unused;

	if (row->kind != OPTION_PATH || *text == '\0' || wf_option_is_none(text) ||
	    is_from_home(text))
		return false;
	/* Whoever gives "off" or "-" wants no file of that name. */
	return !row->is_written || (!parse_switch(text, &unused) && strcmp(text, "-") != 0);
}

static uint64_t
most_of(const struct option_row *row)
{
	return row->most != 0 ? row->most : INT64_MAX;
}

static bool
parse_number(const struct option_row *row, const char *text, uint64_t *number)
{
	const char *rest;

	switch (row->kind) {
	case OPTION_CHOICE:
		for (*number = 0; row->choice(*number) != NULL; ++*number)
			if (strcasecmp(text, row->choice(*number)) == 0)
				return true;
		return false;
	case OPTION_TIME:
	case OPTION_TIMEOUT:
		*number = WHARF_FOREVER;
		return (row->kind == OPTION_TIMEOUT && strcasecmp(text, "never") == 0) ||
		       (wf_parse_time(text, number) && *number >= row->least);
	default:
		rest = wf_scan_size(text, most_of(row), number);
		return rest != NULL && *rest == '\0' && *number >= row->least;
	}
}

static bool
is_address(const char *text)
{
	struct wharf_address address;
	char *end;

	if (*text == ':')
		return strtoull(text + 1, &end, 10) <= UINT16_MAX &&
		       isdigit((unsigned char)text[1]) && *end == '\0';
	/* A name that cannot be found is no mistake of usage, and fails when it is needed. */
	return wharf_address_parse(text, &address) != -EINVAL;
}

static bool
parse_text(const struct option_row *row, const char *text, const char **place)
{
	bool is_none = row->kind >= OPTION_PATH && wf_option_is_none(text);

	if (*text == '\0' || (row->kind == OPTION_LISTEN && !is_address(text)) ||
	    (row->kind == OPTION_PATH && !wf_option_is_path(row, text) && !is_none) ||
	    (row->kind == OPTION_WORDS && *text != '-' && !is_none))
		return false;
	*place = is_none ? NULL : text;
	return true;
}

static bool
parse(const struct option_row *row, const char *text, void *place)
{
	uint64_t number;

	if (row->kind == OPTION_SWITCH)
		return parse_switch(text, place);
	if (row->kind >= OPTION_TEXT)
		return parse_text(row, text, place);
	if (!parse_number(row, text, &number))
		return false;
	*(uint64_t *)place = number;
	return true;
}

void
wf_option_describe_choices(const struct option_row *row, char *text, size_t size)
{
	size_t used = 0;

	for (unsigned int i = 0; row->choice(i) != NULL && used < size; i++) {
		const char *joint = row->choice(i + 1) != NULL ? ", " : " or ";

		used += snprintf(text + used, size - used, "%s%s", i > 0 ? joint : "",
				 row->choice(i));
	}
}

static void
describe(const struct option_row *row, char *text, size_t size)
{
	char most[32] = "";
	char least[48];

	if (row->most != 0)
		(void)snprintf(most, sizeof(most), " to %" PRIu64, row->most);
	switch (row->kind) {
	case OPTION_SWITCH:
		(void)snprintf(text, size, "yes or no");
		break;
	case OPTION_COUNT:
		(void)snprintf(text, size, "a whole number from %" PRIu64 "%s", row->least, most);
		break;
	case OPTION_SIZE:
		(void)snprintf(text, size,
			       "whole bytes from %" PRIu64 "%s, such as 4096, 64K, 512M or 2G",
			       row->least, most);
		break;
	case OPTION_TIME:
	case OPTION_TIMEOUT:
		(void)snprintf(least, sizeof(least), " from %" PRIu64 "ms", row->least / 1000);
		(void)snprintf(text, size, "a time%s, such as 2, 0.5 or 250ms%s",
			       row->least > 1  ? least :
			       row->least == 1 ? " above 0" :
						 "",
			       row->kind == OPTION_TIMEOUT ? ", or never" : "");
		break;
	case OPTION_CHOICE:
		wf_option_describe_choices(row, text, size);
		break;
	case OPTION_TEXT:
		(void)snprintf(text, size, "a value, or leave it out");
		break;
	case OPTION_PATH:
		(void)snprintf(text, size, "a file's name, or none");
		break;
	case OPTION_DEVICE:
		(void)snprintf(text, size, "DRIVER[,KEY=VALUE...], such as udp,iface=eth0");
		break;
	case OPTION_WORDS:
		(void)snprintf(text, size, "options, such as --in-memory -a 0000:3b:00.0, or none");
		break;
	case OPTION_LISTEN:
		(void)snprintf(
			text, size,
			"HOST[:PORT] or :PORT, with IPv6 in brackets and a port up to 65535");
		break;
	}
}

int
wf_option_set(const struct option_row *row, void *values, const char *text, const char *source,
	      struct mistake *mistake)
{
	char allowed[256];

	if (parse(row, text, (char *)values + row->offset))
		return 0;
	if (row->kind == OPTION_PATH && is_from_home(text))
		return wf_mistake(
			mistake, EINVAL,
			"%s cannot be '%.64s', since ~ is not expanded: give the whole path",
			source, text);
	describe(row, allowed, sizeof(allowed));
	return wf_mistake(mistake, EINVAL, "%s cannot be '%.64s': give %s", source, text,
			  row->allowed ?: allowed);
}
