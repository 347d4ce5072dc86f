#include "settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "escape.h"
#include "token.h"

#define DRAIN_TIMEOUT_US 5000000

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
	.rows = (const struct option_row[]){{"check", NULL,
					     "Check the settings, print them, and do not start",
					     .kind = OPTION_SWITCH},
					    {0}},
	.is_daemon = true,
};

int
settings_fault(const struct settings *settings, const struct config_queue *queue,
	       struct fault *fault, const char *format, ...)
{
	struct mistake mistake = {.error = -EINVAL};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(mistake.text, sizeof(mistake.text), format, arguments);
	va_end(arguments);
	wf_mistake_place(&mistake, settings->config->path, queue->line);
	return fault_from_mistake(fault, &mistake);
}

static int
keep_token(const struct token *token, char **kept, struct fault *fault)
{
	if (token->text == NULL)
		return 0;
	*kept = strdup(token->text);
	return *kept != NULL ? 0 : fault_no_memory(fault);
}

static int
read_token(const struct settings *settings, const struct config_queue *queue,
	   const struct token *common, char **kept, struct fault *fault)
{
	struct fault cause = {0};
	struct token own;

	/* It may be a pipe, which can be read only once. */
	if (queue->token_file == settings->config->token_file)
		return keep_token(common, kept, fault);
	if (token_read(&own, queue->token_file, &cause) == 0)
		keep_token(&own, kept, fault);
	else
		settings_fault(settings, queue, fault, "%s", cause.text);
	token_wipe(&own);
	return fault->status == 0 ? 0 : -1;
}

static int
read_tokens(struct settings *settings, struct fault *fault)
{
	const struct config *config = settings->config;
	char **kept = calloc(config->queue_count + 1, sizeof(*kept));
	struct token common;
	int result;

	if (kept == NULL)
		return fault_no_memory(fault);
	settings->tokens = kept;
	result = token_read(&common, config->token_file, fault);
	for (const struct config_queue *queue = config->queues; queue != NULL && result == 0;
	     queue = queue->next)
		result = read_token(settings, queue, &common, kept++, fault);
	token_wipe(&common);
	return result;
}

int
settings_read(struct settings *settings, int argc, char **argv, struct fault *fault)
{
	struct config *config = &settings->options.config;
	int result;

	*settings = (struct settings){.config = config};
	result = options_parse(&settings->options, &usage, &settings->check, argc, argv, fault);
	if (result != 0)
		return result;
	if (config->listen == NULL)
		config->listen = ":" RTE_STR(WHARF_DEFAULT_PORT);
	if (config->origins[CONFIG_DRAIN_TIMEOUT].source == SOURCE_NONE)
		config->drain_timeout_us = DRAIN_TIMEOUT_US;
	config->publish = wf_config_publishes(config);
	/* Or SIGHUP would wait for ever for another writer. */
	result = keys_copy_pipe(config->key, settings->key_copy, fault);
	if (result < 0)
		return -1;
	if (result == 1)
		config->key = settings->key_copy;
	settings->key_file = keys_find_file(config->key, config->dev, settings->key_room);
	return read_tokens(settings, fault);
}

void
settings_print(const struct settings *settings)
{
	char name[ESCAPED_NAME_MAX];

	puts("[wharfd]");
	option_print_values(wf_config_rows, settings->config);
	for (const struct config_queue *queue = settings->config->queues; queue != NULL;
	     queue = queue->next) {
		printf("[queue %s]\n", escape_name(queue->name, name));
		option_print_values(wf_config_queue_rows, queue);
	}
}

void
settings_free(struct settings *settings)
{
	for (size_t i = 0; settings->tokens != NULL && i < settings->config->queue_count; i++) {
		char *token = settings->tokens[i];

		if (token != NULL)
			explicit_bzero(token, strlen(token));
		free(token);
	}
	free(settings->tokens);
	options_free(&settings->options);
}
