#include "option.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rte_debug.h>

#include <wharf/address.h>

#include "value.h"

#define HELP_INDENT  24
#define HELP_COLUMNS 80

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
parse(const struct option_row *row, const char *text, void *place)
{
	uint64_t number;

	switch (row->kind) {
	case OPTION_SWITCH:
		return value_parse_switch(text, place);
	case OPTION_LISTEN:
	case OPTION_TEXT:
	case OPTION_PATH:
		if (*text == '\0' || (row->kind == OPTION_LISTEN && !is_address(text)))
			return false;
		*(const char **)place =
			row->kind == OPTION_PATH && strcasecmp(text, OPTION_NO_PATH) == 0 ? NULL :
											    text;
		return true;
	default:
		if (!parse_number(row, text, &number))
			return false;
		*(uint64_t *)place = number;
		return true;
	}
}

static void
describe_choices(const struct option_row *row, char *text, size_t size)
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

	if (row->most != 0)
		snprintf(most, sizeof(most), " to %" PRIu64, row->most);
	switch (row->kind) {
	case OPTION_SWITCH:
		snprintf(text, size, "yes or no");
		break;
	case OPTION_COUNT:
		snprintf(text, size, "a whole number from %" PRIu64 "%s", row->least, most);
		break;
	case OPTION_SIZE:
		snprintf(text, size,
			 "whole bytes from %" PRIu64 "%s, such as 4096, 64K, 512M or 2G",
			 row->least, most);
		break;
	case OPTION_TIME:
	case OPTION_TIMEOUT:
		snprintf(text, size, "a time%s, such as 2, 0.5 or 250ms%s",
			 row->least != 0 ? " above 0" : "",
			 row->kind == OPTION_TIMEOUT ? ", or never" : "");
		break;
	case OPTION_CHOICE:
		describe_choices(row, text, size);
		break;
	case OPTION_TEXT:
		snprintf(text, size, "a value, or leave it out");
		break;
	case OPTION_PATH:
		snprintf(text, size, "a file's name, or none");
		break;
	case OPTION_LISTEN:
		snprintf(text, size,
			 "HOST[:PORT] or :PORT, with IPv6 in brackets and a port up to 65535");
		break;
	}
}

int
option_set(const struct option_row *row, void *values, const char *text, const char *source,
	   struct fault *fault)
{
	char allowed[256];

	if (parse(row, text, (char *)values + row->offset))
		return 0;
	describe(row, allowed, sizeof(allowed));
	return fault_set(fault, EXIT_USAGE, "%s cannot be '%.64s': give %s", source, text, allowed);
}

unsigned int
option_make_slots(struct option_slot slots[OPTION_ROWS_MAX], const struct option_row *rows,
		  void *values)
{
	unsigned int count = 0;

	for (; rows != NULL && rows[count].name != NULL; count++) {
		RTE_VERIFY(count < OPTION_ROWS_MAX);
		slots[count] = (struct option_slot){.row = &rows[count], .values = values};
	}
	return count;
}

static void
print_number(const struct option_row *row, uint64_t number)
{
	if (number < row->least)
		return;
	if (row->kind == OPTION_CHOICE)
		printf("%s = %s\n", row->name, row->choice(number));
	else if (row->kind == OPTION_COUNT || row->kind == OPTION_SIZE)
		printf("%s = %" PRIu64 "\n", row->name, number);
	else if (number == WHARF_FOREVER)
		printf("%s = never\n", row->name);
	else
		printf("%s = %.15g\n", row->name, (double)number / 1e6);
}

void
option_print_values(const struct option_row *rows, const void *values)
{
	for (const struct option_row *row = rows; row->name != NULL; row++) {
		const void *place = (const char *)values + row->offset;

		if (row->only_typed)
			continue;
		if (row->kind == OPTION_SWITCH)
			printf("%s = %s\n", row->name, *(const bool *)place ? "yes" : "no");
		else if (row->kind < OPTION_TEXT)
			print_number(row, *(const uint64_t *)place);
		else if (*(const char *const *)place != NULL)
			printf("%s = %s\n", row->name, *(const char *const *)place);
	}
}

/* Folds at spaces. */
static void
print_folded(const char *text, int column)
{
	for (bool first = true; *text != '\0'; first = false) {
		int length = strcspn(text, " ");

		if (first ? column >= HELP_INDENT : column + 1 + length > HELP_COLUMNS)
			column = printf("\n") - 1;
		column += printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "",
				 length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

void
option_print_help(const struct option_row *row)
{
	char text[512];
	char choices[256] = "";
	int column = printf("  ");

	if (row->letter != '\0')
		column += printf("-%c, ", row->letter);
	column += printf("--%s", row->name);
	if (row->argument != NULL)
		column += printf(" %s", row->argument);
	if (row->kind == OPTION_CHOICE)
		describe_choices(row, choices, sizeof(choices));
	snprintf(text, sizeof(text), "%s%s%s", row->help, choices[0] != '\0' ? ": " : "", choices);
	print_folded(text, column);
}
