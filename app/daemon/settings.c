#include "settings.h"

#include <stdio.h>
#include <string.h>

#include <wharf/queue_owner.h>

#include "escape.h"
#include "log.h"
#include "token.h"
#include "value.h"

/* The library's limits. They are here too, so that a fault can name the option or the line. */
#define MEMORY_BYTES_LEAST 1024
#define CLIENTS_MAX	   131072

#define AT(field)	offsetof(struct settings, field)
#define QUEUE_AT(field) offsetof(struct queue_settings, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"listen", "HOST:PORT", "Where clients call. Port 0 picks one (127.0.0.1:7400)",
	 OPTION_LISTEN, .offset = AT(listen)},
	{"memory", "SIZE", "For the entries of all queues (4G)",
	 OPTION_SIZE, AT(memory_bytes), .least = MEMORY_BYTES_LEAST},
	{"max-queues", "N", "The most queues (65536)",
	 OPTION_COUNT, AT(max_queues), .least = 1, .most = UINT32_MAX},
	{"max-clients", "N", "The most clients at once (4096)",
	 OPTION_COUNT, AT(max_clients), .least = 1, .most = CLIENTS_MAX},
	{"fixed", NULL, "Let no client create or destroy a queue",
	 OPTION_SWITCH, .offset = AT(fixed)},
	{"spin", NULL, "Never sleep: the least latency, for a whole core",
	 OPTION_SWITCH, .offset = AT(spin)},
	{"drain-timeout", "T", "How long transfers may go on after SIGTERM (5)",
	 OPTION_TIMEOUT, .offset = AT(drain_timeout_us)},
	{"log-level", "LEVEL", "The least that is logged (info)",
	 OPTION_CHOICE, AT(log_level), .choice = log_choice_name},
	{"check", NULL, "Check the settings, print them, and do not start",
	 OPTION_SWITCH, AT(check), .only_typed = true},
	{0},
};

static const struct option_row queue_rows[] = {
	{"depth", .kind = OPTION_COUNT, QUEUE_AT(depth), .least = 1},
	{"bytes", .kind = OPTION_SIZE, QUEUE_AT(bytes), .least = 1},
	{"mode", .kind = OPTION_CHOICE, QUEUE_AT(mode), .choice = queue_mode_name},
	{"expiry", .kind = OPTION_TIMEOUT, QUEUE_AT(expiry_us), .least = 1},
	{"token-file", .kind = OPTION_PATH, QUEUE_AT(token_file)},
	{"policy", .kind = OPTION_CHOICE, QUEUE_AT(policy), .choice = policy_name},
	{0},
};
/* clang-format on */

static const struct usage usage = {
	.name = "wharfd",
	.head = "Usage: wharfd [EAL options --] [options]\n"
		"\n"
		"Owns queues: those in its configuration file, and those that clients make. It\n"
		"serves them on EAL's first worker lcore, if there is one. SIGHUP reloads the\n"
		"key file. SIGTERM lets transfers finish, and then drops what the queues hold.\n"
		"\n",
	.tail = "\n"
		"Each setting is also a variable, such as WHARF_MAX_QUEUES, and a key in the file.\n"
		"Sizes take K, M and G. Times are seconds, or take us, ms, s, m and h.\n"
		"Exit status: 0 done, 1 failed, 2 wrong usage.\n"
		"\n"
		"Examples:\n"
		"  wharfd\n"
		"  wharfd --listen 0.0.0.0:7400 --key cluster.key --memory 16G\n"
		"  wharfd --config /etc/wharf/wharfd.conf --check\n"
		"  wharfd -l 2-3 -a 3b:00.0 -- --dev ethdev,port=0 --listen 198.18.0.1 --spin\n",
	.rows = rows,
	.section = CONFIG_DAEMON,
};

static int
keep_token(struct queue_settings *queue, const struct token *token, struct fault *fault)
{
	if (token->text == NULL)
		return 0;
	queue->token = strdup(token->text);
	return queue->token != NULL ? 0 : fault_no_memory(fault);
}

static int
read_queue(struct settings *settings, struct config_section *section, const struct token *common,
	   struct fault *fault)
{
	const struct config *file = &settings->shared.file;
	struct queue_settings *queue = &settings->queues[settings->queue_count++];
	struct option_slot slots[OPTION_ROWS_MAX];
	unsigned int count = option_make_slots(slots, queue_rows, queue);
	struct fault cause = {0};
	struct token own;

	*queue = (struct queue_settings){.section = section,
					 .token_file = settings->shared.token_file};
	if (config_apply(file, section, slots, count, fault) != 0)
		return -1;
	/* It may be a pipe, which can be read only once. */
	if (queue->token_file == settings->shared.token_file)
		return keep_token(queue, common, fault);
	if (token_read(&own, queue->token_file, &cause) == 0)
		keep_token(queue, &own, fault);
	else
		config_fault(file, section->line, fault, "%s", cause.text);
	token_wipe(&own);
	return fault->status == 0 ? 0 : -1;
}

static int
read_queues(struct settings *settings, struct fault *fault)
{
	struct config_section *sections = settings->shared.file.sections;
	struct token common;
	size_t most = 1;
	int result;

	for (const struct config_section *each = sections; each != NULL; each = each->next)
		most++;
	settings->queues = calloc(most, sizeof(*settings->queues));
	if (settings->queues == NULL)
		return fault_no_memory(fault);
	result = token_read(&common, settings->shared.token_file, fault);
	for (struct config_section *each = sections; each != NULL && result == 0; each = each->next)
		if (strcmp(each->kind, CONFIG_QUEUE) == 0)
			result = read_queue(settings, each, &common, fault);
	token_wipe(&common);
	return result;
}

int
settings_read(struct settings *settings, int argc, char **argv, struct fault *fault)
{
	struct options *shared = &settings->shared;
	int result;

	*settings = (struct settings){
		.listen = ":" RTE_STR(WHARF_DEFAULT_PORT),
		.drain_timeout_us = 5000000,
	};
	result = options_parse(shared, &usage, settings, argc, argv, fault);
	if (result != 0)
		return result;
	/* Or SIGHUP would wait for ever for another writer. */
	result = keys_copy_pipe(shared->key, settings->key_copy, fault);
	if (result < 0)
		return -1;
	if (result == 1)
		shared->key = settings->key_copy;
	settings->key_file = keys_find_file(shared->key, shared->dev, settings->key_room);
	return read_queues(settings, fault);
}

void
settings_print(const struct settings *settings)
{
	char name[ESCAPED_NAME_MAX];

	printf("[%s]\n", CONFIG_DAEMON);
	options_print(&settings->shared);
	option_print_values(rows, settings);
	for (size_t i = 0; i < settings->queue_count; i++) {
		printf("[%s %s]\n", CONFIG_QUEUE,
		       escape_name(settings->queues[i].section->name, name));
		option_print_values(queue_rows, &settings->queues[i]);
	}
}

void
settings_free(struct settings *settings)
{
	for (size_t i = 0; i < settings->queue_count; i++) {
		char *token = settings->queues[i].token;

		if (token != NULL)
			explicit_bzero(token, strlen(token));
		free(token);
	}
	free(settings->queues);
	options_free(&settings->shared);
}
