/*
 * inih reads the settings. It is given no indentation, which it takes to continue the line before,
 * and no heading, since it cuts one to 49 bytes and reports none that has no key. Nothing here
 * needs or changes its options, which are the whole program's.
 */
#include "config/reader.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <ini.h>
#include <rte_common.h>

#include "config/text.h"

#define BLANKS	 " \t"
#define NO_BREAK "\u00a0"

#define REFUSE(reader, ...) wf_mistake((reader)->mistake, EINVAL, __VA_ARGS__)

static bool
is_comment(const char *text)
{
	text += strspn(text, BLANKS);
	return *text == '\0' || *text == '#' || *text == ';';
}

static int
check_characters(struct reader *reader, const char *text, bool quoted)
{
	/* A word processor's quotes and spaces would otherwise end up in a name, unseen. */
	static const char *const marks[] = {NO_BREAK, "\u2018", "\u2019",
					    "\u201c", "\u201d", "\u201e"};

	if (!wf_text_is_printable(text))
		return REFUSE(
			reader,
			"it has an invisible character, or is not UTF-8: type it again, and save as UTF-8");
	for (size_t i = 0; i < RTE_DIM(marks) && !quoted; i++)
		if (strstr(text, marks[i]) != NULL)
			return REFUSE(
				reader,
				"it has a curly quote or a no-break space: use plain ones, or put it in \"\" to keep them");
	return 0;
}

/* Narrows `*text` to what is between quotes, or else before `closer` or a comment. */
static int
unwrap(struct reader *reader, char **text, char closer)
{
	char *start = *text + strspn(*text, BLANKS);
	bool quoted = *start == '"' || *start == '\'';
	char *end = quoted ? strchr(start + 1, *start) : strchrnul(start, closer);
	char *rest;

	if (end == NULL)
		return REFUSE(reader, "a quote is not closed: add %c on the same line%s", *start,
			      closer == '\0' ? ", before any ; that follows a blank" : "");
	for (char *at = start; !quoted && closer == '\0' && at < end; at++)
		if ((at == start || isblank((unsigned char)at[-1])) && (*at == '#' || *at == ';'))
			end = at;
	rest = quoted ? end + 1 + strspn(end + 1, BLANKS) : end;
	if (closer != '\0' && *rest++ != closer)
		return REFUSE(reader, "the heading is not closed: end it with %c", closer);
	if (!is_comment(rest))
		return REFUSE(
			reader,
			"'%.32s' is left over: put it on its own line, inside the quotes, or after #",
			wf_text_trim(rest));
	*end = '\0';
	for (char *tab = start; !quoted && (tab = strchr(tab, '\t')) != NULL;)
		*tab = ' ';
	*text = quoted ? start + 1 : wf_text_trim(start);
	return check_characters(reader, *text, quoted);
}

static int
take_heading(struct reader *reader, char *line)
{
	char *word = line + 1 + strspn(line + 1, BLANKS);
	char *name = word + strcspn(word, BLANKS "]");
	char kind[64];

	(void)snprintf(kind, sizeof(kind), "%.*s", (int)(name - word), word);
	if (check_characters(reader, kind, false) < 0 || unwrap(reader, &name, ']') < 0)
		return -EINVAL;
	return reader->heading(reader, kind, name);
}

/* A web page's no-break spaces are blanks, up to where a value or a heading begins. */
static void
mend_spaces(char *line)
{
	for (bool has_key = false; *line != '\0' && *line != '['; line++) {
		if (strncmp(line, NO_BREAK, strlen(NO_BREAK)) == 0)
			memset(line, ' ', strlen(NO_BREAK));
		if (has_key && !isblank((unsigned char)*line))
			return;
		has_key |= *line == '=' || *line == ':';
	}
}

/* inih's fgets(). Each line of the file is one for it too, so that it counts them rightly. */
static char *
give_line(char *room, int size, void *context)
{
	struct reader *reader = context;
	int most = RTE_MIN(size - 2, READER_LINE_MAX);
	char *line = reader->rest;
	char *end = line + strcspn(line, "\r\n");

	if (*line == '\0' || reader->mistake->error != 0)
		return NULL;
	reader->rest = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
	reader->line++;
	*end = '\0';
	mend_spaces(line);
	line = wf_text_trim(line);
	*room = '\0';
	if (*line == '[')
		take_heading(reader, line);
	else if (!is_comment(line) && snprintf(room, size, "%s", line) > most)
		REFUSE(reader,
		       "the line is too long: keep it to %d bytes, with a comment on a line of its own, and eal on several",
		       most);
	return reader->mistake->error == 0 ? room : NULL;
}

static int
take_setting(void *context, const char *section __rte_unused, const char *name, const char *given)
{
	struct reader *reader = context;
	char key[READER_LINE_MAX + 1];
	char room[READER_LINE_MAX + 1];
	char *value = room;
	size_t used = 0;

	for (; *name != '\0'; name++) {
		if (strchr("-_" BLANKS, *name) == NULL)
			key[used++] = tolower((unsigned char)*name);
		else if (used == 0 || key[used - 1] != '-')
			key[used++] = '-';
	}
	key[used] = '\0';
	(void)snprintf(room, sizeof(room), "%s", given);
	if (check_characters(reader, key, false) == 0 && unwrap(reader, &value, '\0') == 0)
		reader->setting(reader, key, value);
	return true;
}

int
wf_reader_run(struct reader *reader, const char *path)
{
	int bad_line = ini_parse_stream(give_line, reader, take_setting, reader);

	if (bad_line < 0)
		return wf_mistake_memory(reader->mistake);
	/* It is not quoted, since this may be a key or a token that was given by mistake. */
	if (bad_line > 0)
		REFUSE(reader,
		       "it is no setting: give KEY = VALUE, a [heading], or # before a comment");
	if (reader->mistake->error == 0)
		return 0;
	return wf_mistake_place(reader->mistake, path,
				bad_line > 0 ? (unsigned int)bad_line : reader->line);
}
