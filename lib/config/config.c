/* From options, variables and the file's lines to the settings in force. */
#include "config/config.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>
#include <rte_string_fns.h>

#include <wharf/queue.h>

#include "config/fields.h"
#include "config/reader.h"
#include "config/text.h"

#define FILE_BYTES_MAX	(16 << 20)
#define WORDS_BYTES_MAX 4000

#define SECTIONS "[wharf], [wharfd] or [queue NAME]"

struct config_block {
	struct config_block *next;
	max_align_t bytes[];
};

static const struct section {
	const char *kind;
	const struct option_row *rows;
	unsigned int count;
	enum config_source source; /* None for a queue's. */
} sections[] = {
	{"wharf", wf_config_rows, CONFIG_SHARED_KEYS, SOURCE_SHARED_SECTION},
	{"wharfd", wf_config_rows, CONFIG_KEYS, SOURCE_DAEMON_SECTION},
	{"queue", wf_config_queue_rows, CONFIG_QUEUE_KEYS, SOURCE_NONE},
};

/* The file, while it is being read. */
struct reading {
	struct config *config;
	/* The section that is open. */
	const struct section *section;
	struct config_queue *queue;
	unsigned int key_lines[CONFIG_KEYS];

	unsigned int heading_lines[SOURCE_DAEMON_SECTION + 1];
	struct config_queue **next_queue;
	void *queue_names; /* A tree, since there may be 65,536. */
};

static void *
allocate(struct config *config, size_t size)
{
	struct config_block *block = calloc(1, sizeof(*block) + size);

	if (block == NULL)
		return NULL;
	block->next = config->blocks;
	config->blocks = block;
	return block->bytes;
}

/* A copy of `text`, after `length` bytes of `start` and a joint. */
static char *
keep(struct config *config, const char *start, size_t length, const char *joint, const char *text)
{
	size_t size = length + strlen(joint) + strlen(text) + 1;
	char *copy = allocate(config, size);

	if (copy != NULL)
		(void)snprintf(copy, size, "%.*s%s%s", (int)length, start, joint, text);
	return copy;
}

void
wf_config_free(struct config *config)
{
	while (config->blocks != NULL) {
		struct config_block *block = config->blocks;

		config->blocks = block->next;
		free(block);
	}
	*config = (struct config){0};
}

unsigned int
wf_config_count(const struct config *config)
{
	return config->is_daemon ? CONFIG_KEYS : CONFIG_SHARED_KEYS;
}

static int
previews_as(const struct config *config, const char *spec, size_t length, const char *more,
	    int error, struct mistake *mistake)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	char *whole;

	if (asprintf(&whole, "%.*s%s", (int)length, spec, more) < 0)
		return wf_mistake_memory(mistake);
	if (config->preview(whole, &info) == error)
		wf_mistake(mistake, EINVAL, "%s", wharf_error());
	free(whole);
	return mistake->error;
}

/* What this host lacks is no mistake in the string, which may be for another. */
static int
check_device(const struct config *config, const char *spec, struct mistake *mistake)
{
	/* A program that names its own device would lose these with the rest of the string. */
	static const enum config_key apart[] = {CONFIG_KEY, CONFIG_POLICY, CONFIG_CAPTURE,
						CONFIG_PUBLISH};
	char gateway[8] = "";
	const char *ip = "";

	for (size_t i = 0; i < RTE_DIM(apart); i++) {
		const char *name = wf_config_rows[apart[i]].name;

		if (wf_fields_has(spec, name))
			return wf_mistake(
				mistake, EINVAL,
				"dev cannot have %s= here: give %s as a setting of its own", name,
				name);
	}
	/* A program may take the address from where it listens. */
	wf_fields_value(spec, "gateway", gateway, sizeof(gateway));
	if (wf_fields_has(spec, "ethdev") && !wf_fields_has(spec, "ip"))
		ip = strchr(gateway, ':') != NULL ? ",ip=2001:2::1" : ",ip=198.18.0.1";
	/* With a key that no driver has, -ENODEV can only be for the driver's name. */
	if (previews_as(config, spec, strcspn(spec, ","), ",?", -ENODEV, mistake) < 0)
		return mistake->error;
	return previews_as(config, spec, strlen(spec), ip, -EINVAL, mistake);
}

/* `text` is from keep(). `name` is what a mistake calls the setting. */
static int
take(struct config *config, enum config_key key, struct config_origin origin, char *text,
     const char *name, struct mistake *mistake)
{
	struct option_row row = wf_config_rows[key];
	bool wins = key < wf_config_count(config) && origin.source != SOURCE_NONE &&
		    origin.source >= config->origins[key].source;
	max_align_t unused;

	if (text == NULL)
		return wf_mistake_memory(mistake);
	if (row.kind == OPTION_DEVICE)
		wf_fields_tidy(text);
	/* A mistake should not lie hidden until the day that the option is left out. */
	row.offset = wins ? row.offset : 0;
	if (wf_option_set(&row, wins ? (void *)config : &unused, text, name, mistake) < 0)
		return mistake->error;
	if (row.kind == OPTION_DEVICE && origin.source != SOURCE_OPTION &&
	    !wf_option_is_none(text) && check_device(config, text, mistake) < 0)
		return origin.source == SOURCE_VARIABLE ? wf_mistake_place(mistake, name, 0) :
							  mistake->error;
	origin.text = text;
	if (wins)
		config->origins[key] = origin;
	return 0;
}

int
wf_config_set(struct config *config, enum config_key key, const char *text, struct mistake *mistake)
{
	struct config_name name;

	(void)snprintf(name.text, sizeof(name.text), "--%s", wf_config_rows[key].name);
	return take(config, key, (struct config_origin){.source = SOURCE_OPTION},
		    keep(config, "", 0, "", text), name.text, mistake);
}

struct config_name
wf_config_variable(enum config_key key)
{
	struct config_name name;

	(void)snprintf(name.text, sizeof(name.text), "WHARF_%s", wf_config_rows[key].name);
	for (char *c = name.text; *c != '\0'; c++)
		*c = *c == '-' ? '_' : toupper((unsigned char)*c);
	return name;
}

/*
 * Gives NULL if it is not set. A script's variable may be empty by mistake, so one that `guards`
 * traffic is refused if it is. Nor is one ever passed over because it cannot be trusted.
 */
static int
get_variable(struct config *config, const char *name, bool guards, char **text,
	     struct mistake *mistake)
{
	const char *given = getenv(name);

	*text = NULL;
	if (given == NULL || (*given == '\0' && !guards))
		return 0;
	if (config->is_library && secure_getenv(name) == NULL)
		return wf_mistake(
			mistake, EPERM,
			"%s is set, and this program has raised privileges, so it cannot trust it: unset it, and have the program name a file with wharf_config_load()",
			name);
	*text = keep(config, "", 0, "", given);
	if (*text == NULL)
		return wf_mistake_memory(mistake);
	/* A script from Windows leaves a CR. */
	*text = wf_text_trim(*text);
	if (**text == '\0' && guards)
		return wf_mistake(mistake, EINVAL,
				  "%s is empty: give a file's name, or none, or unset it", name);
	if (**text == '\0')
		*text = NULL;
	return 0;
}

static int
read_variables(struct config *config, struct mistake *mistake)
{
	const struct config_origin origin = {.source = SOURCE_VARIABLE};

	for (enum config_key key = 0; key < wf_config_count(config); key++) {
		const struct config_name name = wf_config_variable(key);
		char *text;

		if (config->origins[key].source == SOURCE_OPTION)
			continue;
		if (get_variable(config, name.text, key == CONFIG_KEY, &text, mistake) < 0 ||
		    (text != NULL && take(config, key, origin, text, name.text, mistake) < 0))
			return mistake->error;
	}
	return 0;
}

static int
refuse_repeat(struct reader *reader, unsigned int first_line)
{
	return wf_mistake(reader->mistake, EINVAL,
			  "line %u has the same heading: make the two one section", first_line);
}

static int
compare_queues(const void *one, const void *other)
{
	return strcmp(((const struct config_queue *)one)->name,
		      ((const struct config_queue *)other)->name);
}

static int
open_queue(struct reader *reader, const char *name)
{
	struct reading *reading = reader->context;
	const size_t length = strlen(name);
	struct config_queue *queue;
	struct config_queue **found;

	if (length == 0 || length > WHARF_QUEUE_NAME_MAX)
		return wf_mistake(reader->mistake, EINVAL,
				  "a queue needs a name of 1 to %d bytes: give [queue NAME]",
				  WHARF_QUEUE_NAME_MAX);
	queue = allocate(reading->config, sizeof(*queue) + length + 1);
	if (queue == NULL)
		return wf_mistake_memory(reader->mistake);
	queue->line = reader->line;
	queue->token_file = ""; /* Which no line can give. */
	memcpy(queue->name, name, length + 1);
	found = tsearch(queue, &reading->queue_names, compare_queues);
	if (found == NULL)
		return wf_mistake_memory(reader->mistake);
	if (*found != queue)
		return refuse_repeat(reader, (*found)->line);
	*reading->next_queue = queue;
	reading->next_queue = &queue->next;
	reading->queue = queue;
	reading->config->queue_count++;
	return 0;
}

static int
take_heading(struct reader *reader, const char *kind, const char *name)
{
	struct reading *reading = reader->context;
	const struct section *section = sections;

	while (section < sections + RTE_DIM(sections) && strcasecmp(kind, section->kind) != 0)
		section++;
	if (section == sections + RTE_DIM(sections))
		return wf_mistake(reader->mistake, EINVAL,
				  "there is no section '%s': give " SECTIONS, kind);
	reading->section = section;
	memset(reading->key_lines, 0, sizeof(reading->key_lines));
	if (section->source == SOURCE_NONE)
		return open_queue(reader, name);
	if (*name != '\0')
		return wf_mistake(reader->mistake, EINVAL, "this section takes no name: give [%s]",
				  section->kind);
	if (reading->heading_lines[section->source] != 0)
		return refuse_repeat(reader, reading->heading_lines[section->source]);
	reading->heading_lines[section->source] = reader->line;
	return 0;
}

static int
refuse_key(const struct section *section, const char *key, struct mistake *mistake)
{
	char keys[sizeof(mistake->text)] = "";

	for (unsigned int i = 0; i < section->count; i++) {
		rte_strlcat(keys, i > 0 ? ", " : "", sizeof(keys));
		rte_strlcat(keys, section->rows[i].name, sizeof(keys));
	}
	return wf_mistake(mistake, EINVAL, "[%s] has no key '%.40s': give one of %s", section->kind,
			  key, keys);
}

/* A relative path starts from the file's folder, so that it is the same from any directory. */
static char *
keep_value(struct config *config, const struct option_row *row, const char *value)
{
	const char *slash = strrchr(config->path, '/');
	bool anchors = wf_option_is_path(row, value) && slash != NULL && *value != '/';

	return keep(config, config->path, anchors ? slash + 1 - config->path : 0, "", value);
}

/* They may not fit on one line. */
static int
take_more_words(struct config *config, enum config_key key, enum config_source source,
		const char *words, struct mistake *mistake)
{
	const struct config_origin origin = config->origins[key];

	if (origin.source != source)
		return 0;
	if (strlen(origin.text) + 1 + strlen(words) > WORDS_BYTES_MAX)
		return wf_mistake(mistake, EINVAL,
				  "%s is too long: keep its lines to %d bytes in all",
				  wf_config_rows[key].name, WORDS_BYTES_MAX);
	return take(config, key, origin, keep(config, origin.text, strlen(origin.text), " ", words),
		    wf_config_rows[key].name, mistake);
}

static int
take_setting(struct reader *reader, const char *key, const char *value)
{
	struct reading *reading = reader->context;
	struct config *config = reading->config;
	const struct section *section = reading->section;
	struct config_origin origin = {.line = reader->line};
	unsigned int i = 0;
	char *text;

	if (section == NULL)
		return wf_mistake(reader->mistake, EINVAL,
				  "it is in no section: put " SECTIONS " above it");
	while (i < section->count && strcmp(key, section->rows[i].name) != 0)
		i++;
	if (i == section->count)
		return refuse_key(section, key, reader->mistake);
	if (reading->key_lines[i] != 0 && section->rows[i].kind == OPTION_WORDS)
		return take_more_words(config, i, section->source, value, reader->mistake);
	if (reading->key_lines[i] != 0)
		return wf_mistake(reader->mistake, EINVAL,
				  "line %u has set %s already: keep one of the two",
				  reading->key_lines[i], key);
	reading->key_lines[i] = reader->line;
	text = keep_value(config, &section->rows[i], value);
	if (text != NULL && section->source == SOURCE_NONE)
		return wf_option_set(&section->rows[i], reading->queue, text, key, reader->mistake);
	if (section->source == SOURCE_SHARED_SECTION || config->is_daemon)
		origin.source = section->source;
	return take(config, i, origin, text, key, reader->mistake);
}

static void
leave(void *queue __rte_unused)
{
}

int
wf_config_parse(struct config *config, char *text, struct mistake *mistake)
{
	struct reading reading = {.config = config, .next_queue = &config->queues};
	struct reader reader = {take_heading, take_setting, &reading, mistake, .rest = text};
	int error = wf_reader_run(&reader, config->path);

	tdestroy(reading.queue_names, leave);
	for (struct config_queue *queue = config->queues; queue != NULL; queue = queue->next)
		if (queue->token_file != NULL && *queue->token_file == '\0')
			queue->token_file = config->token_file;
	return error;
}

static int
read_file(struct config *config, const char *path, struct mistake *mistake)
{
	char *room = malloc(FILE_BYTES_MAX);
	char *text = NULL;

	config->path = keep(config, "", 0, "", path);
	if (room == NULL || config->path == NULL)
		wf_mistake_memory(mistake);
	else
		text = wf_text_read(path, "configuration file", room, FILE_BYTES_MAX, mistake);
	/* A copy that failed, or a pipe that has been read, must not pass for one with no key. */
	if (text != NULL && text[strspn(text, " \t\r\n")] == '\0')
		wf_mistake(
			mistake, EINVAL,
			"the configuration file '%.200s' is empty: put [wharf] in it, or give none",
			path);
	else if (text != NULL)
		wf_config_parse(config, text, mistake);
	free(room);
	return mistake->error;
}

int
wf_config_read(struct config *config, const char *path, struct mistake *mistake)
{
	char *named = NULL;

	if (read_variables(config, mistake) < 0 ||
	    (path == NULL && get_variable(config, "WHARF_CONFIG", true, &named, mistake) < 0))
		return mistake->error;
	path = path != NULL ? path : named;
	return path == NULL || wf_option_is_none(path) ? 0 : read_file(config, path, mistake);
}
