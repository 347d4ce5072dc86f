/*
 * inih divides keys from values. It is given no heading, since it cuts one to 49 bytes and reports
 * none that has no key, and no indentation, which it takes to continue the line before.
 */
#include "config.h"

#include <ctype.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <ini.h>
#include <rte_common.h>

#include "escape.h"
#include "text.h"

#define FILE_BYTES_MAX (16 << 20)
#define LINE_BYTES_MAX 8192

#define BLANKS " \t"

struct parser {
	struct config *config;
	struct fault *fault;
	char *rest;
	unsigned int line;
	bool awaits_entry; /* inih has a line, and has made nothing of it yet. */
	struct config_section **next_section;
	struct config_entry **next_entry; /* NULL before the first heading. */
	void *headings;			  /* A tree, since there may be 65,536. */
};

int
config_fault(const struct config *config, unsigned int line, struct fault *fault,
	     const char *format, ...)
{
	char text[sizeof(fault->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return fault_set(fault, EXIT_USAGE, "%s:%u: %s", config->path, line, text);
}

#define REFUSE(parser, ...)                                                                        \
	config_fault((parser)->config, (parser)->line, (parser)->fault, __VA_ARGS__)

static bool
is_comment(const char *text)
{
	text += strspn(text, BLANKS);
	return *text == '\0' || *text == '#' || *text == ';';
}

/* A word processor's quotes and spaces would otherwise end up in a name, unseen. */
static bool
has_typography(const char *text)
{
	static const char *const marks[] = {"\u00a0", "\u2018", "\u2019",
					    "\u201c", "\u201d", "\u201e"};

	for (size_t i = 0; i < RTE_DIM(marks); i++)
		if (strstr(text, marks[i]) != NULL)
			return true;
	return false;
}

/* Returns what is between quotes, or else what is before `closer` or a comment. NULL if it is
 * wrong. */
static char *
take_text(struct parser *parser, char *text, char closer)
{
	bool quoted = *text == '"' || *text == '\'';
	char *end = text;
	char *rest;

	if (quoted) {
		end = strchr(text + 1, *text);
		if (end == NULL) {
			REFUSE(parser, "a quote is not closed: add %c on the same line", *text);
			return NULL;
		}
		text++;
		rest = end + 1 + strspn(end + 1, BLANKS);
	} else if (closer != '\0') {
		rest = end = strchrnul(text, closer);
	} else {
		while (!is_comment(text) && *end != '\0' &&
		       !(isblank((unsigned char)*end) && is_comment(end)))
			end++;
		rest = end;
	}
	if (closer != '\0' && *rest++ != closer) {
		REFUSE(parser, "the heading is not closed: end it with %c", closer);
		return NULL;
	}
	if (!is_comment(rest)) {
		REFUSE(parser,
		       "'%.32s' is left over: put it on its own line, inside the quotes, or after #",
		       text_trim(rest));
		return NULL;
	}
	*end = '\0';
	text = quoted ? text : text_trim(text);
	if (!escape_is_printable(text))
		REFUSE(parser,
		       "it has an invisible character, or is not UTF-8: type it again, and save as UTF-8");
	else if (!quoted && has_typography(text))
		REFUSE(parser,
		       "it has a curly quote or a no-break space: use plain ones, or put it in \"\" to keep them");
	return parser->fault->status == 0 ? text : NULL;
}

static int
compare_headings(const void *one, const void *other)
{
	const struct config_section *a = one;
	const struct config_section *b = other;
	int order = strcmp(a->kind, b->kind);

	return order != 0 ? order : strcmp(a->name, b->name);
}

static int
add_section(struct parser *parser, const char *kind, const char *name)
{
	struct config_section *section = calloc(1, sizeof(*section));
	struct config_section **found;

	if (section == NULL)
		return fault_no_memory(parser->fault);
	*section =
		(struct config_section){.line = parser->line, .kind = kind, .name = strdup(name)};
	*parser->next_section = section;
	parser->next_section = &section->next;
	parser->next_entry = &section->entries;
	found = section->name != NULL ? tsearch(section, &parser->headings, compare_headings) :
					NULL;
	if (found == NULL)
		return fault_no_memory(parser->fault);
	if (*found != section)
		return REFUSE(parser, "line %u has the same heading: make the two one section",
			      (*found)->line);
	return 0;
}

/* `text` follows the bracket. */
static int
take_heading(struct parser *parser, char *text)
{
	static const char *const kinds[] = {CONFIG_SHARED, CONFIG_DAEMON, CONFIG_QUEUE};
	const char *word = text + strspn(text, BLANKS);
	size_t length = strcspn(word, BLANKS "]");
	const char *kind = NULL;
	const char *name;

	for (size_t i = 0; i < RTE_DIM(kinds); i++)
		if (strlen(kinds[i]) == length && strncasecmp(word, kinds[i], length) == 0)
			kind = kinds[i];
	if (kind == NULL)
		return REFUSE(parser,
			      "there is no section '%.*s': give [wharf], [wharfd] or [queue NAME]",
			      (int)RTE_MIN(length, 64u), word);
	text += word - text + length;
	name = take_text(parser, text + strspn(text, BLANKS), ']');
	if (name == NULL)
		return -1;
	if (strcmp(kind, CONFIG_QUEUE) != 0 && *name != '\0')
		return REFUSE(parser, "this section takes no name: give [%s]", kind);
	if (strcmp(kind, CONFIG_QUEUE) == 0 &&
	    (*name == '\0' || strlen(name) > WHARF_QUEUE_NAME_MAX))
		return REFUSE(parser, "a queue needs a name of 1 to %d bytes: give [queue NAME]",
			      WHARF_QUEUE_NAME_MAX);
	return add_section(parser, kind, name);
}

static char *
take_line(struct parser *parser)
{
	char *line = parser->rest;
	char *end = line + strcspn(line, "\r\n");

	parser->rest = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
	parser->line++;
	*end = '\0';
	return text_trim(line);
}

/* inih's fgets(). */
static char *
give_line(char *room, int size, void *context)
{
	struct parser *parser = context;

	/* It is not quoted, since this may be a key or a token that was given by mistake. */
	if (parser->awaits_entry)
		REFUSE(parser,
		       "it is no setting: give KEY = VALUE, a [heading], or # before a comment");
	while (parser->fault->status == 0 && *parser->rest != '\0') {
		char *line = take_line(parser);

		if (is_comment(line))
			continue;
		if (*line == '[')
			take_heading(parser, line + 1);
		else if (snprintf(room, size, "%s", line) >= size - 1)
			REFUSE(parser, "the line is too long: keep it to %d bytes", size - 2);
		else {
			parser->awaits_entry = true;
			return room;
		}
	}
	return NULL;
}

static int
add_entry(struct parser *parser, const char *key, const char *value)
{
	struct config_entry *entry;
	const char *text;

	if (parser->next_entry == NULL)
		return REFUSE(
			parser,
			"it is in no section: put [wharf], [wharfd] or [queue NAME] above it");
	entry = calloc(1, sizeof(*entry));
	if (entry == NULL)
		return fault_no_memory(parser->fault);
	*entry = (struct config_entry){
		.line = parser->line, .key = strdup(key), .value = strdup(value)};
	*parser->next_entry = entry;
	parser->next_entry = &entry->next;
	if (entry->key == NULL || entry->value == NULL)
		return fault_no_memory(parser->fault);
	for (char *c = entry->key; *c != '\0'; c++)
		*c = *c == '_' || *c == ' ' ? '-' : tolower((unsigned char)*c);
	text = take_text(parser, entry->value, '\0');
	if (text == NULL)
		return -1;
	memmove(entry->value, text, strlen(text) + 1);
	return 0;
}

static int
take_entry(void *context, const char *section __rte_unused, const char *key, const char *value)
{
	struct parser *parser = context;

	parser->awaits_entry = false;
	return add_entry(parser, key, value) == 0;
}

static void
keep(void *section __rte_unused)
{
}

int
config_read(struct config *config, const char *path, struct fault *fault)
{
	struct parser parser = {
		.config = config, .fault = fault, .next_section = &config->sections};
	char *room = malloc(FILE_BYTES_MAX);

	*config = (struct config){.path = path};
	if (room == NULL)
		return fault_no_memory(fault);
	/* Debian's inih has these as variables. Its comments would end a value inside quotes. */
	ini_max_line = LINE_BYTES_MAX + 2;
	ini_allow_inline_comments = false;
	parser.rest = text_read(path, "configuration file", room, FILE_BYTES_MAX, fault);
	/* The two functions see every mistake, and know its line. */
	if (parser.rest != NULL)
		ini_parse_stream(give_line, &parser, take_entry, &parser);
	tdestroy(parser.headings, keep);
	free(room);
	return fault->status == 0 ? 0 : -1;
}

void
config_free(struct config *config)
{
	while (config->sections != NULL) {
		struct config_section *section = config->sections;

		while (section->entries != NULL) {
			struct config_entry *entry = section->entries;

			section->entries = entry->next;
			free(entry->key);
			free(entry->value);
			free(entry);
		}
		config->sections = section->next;
		free(section->name);
		free(section);
	}
}
