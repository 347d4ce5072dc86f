#include "option.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <wharf/base.h>

#define HELP_INDENT  24
#define HELP_COLUMNS 80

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
		wf_option_describe_choices(row, choices, sizeof(choices));
	if (row->usual != NULL)
		snprintf(text, sizeof(text), "%s (%s)", row->help, row->usual);
	else
		snprintf(text, sizeof(text), "%s%s%s", row->help, choices[0] != '\0' ? ": " : "",
			 choices);
	print_folded(text, column);
}
