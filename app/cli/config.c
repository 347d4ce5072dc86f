/* wharf config checks the configuration, and says where each setting in force comes from. */
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "config/text.h"
#include "device.h"
#include "options.h"
#include "token.h"

#define ORIGIN_COLUMN 40

static const struct usage usage = {
	.name = "wharf config",
	.head = "Usage: wharf config [FILE] [options]\n"
		"\n"
		"Checks every line of FILE, or of the file that WHARF_CONFIG names. Prints the\n"
		"shared settings, and where each comes from. Then checks the key, the token, and\n"
		"that this host has the device. It opens no port, and does not try `eal`.\n"
		"\n",
	.tail = "\nExamples:\n"
		"  wharf config /etc/wharf/wharf.conf\n"
		"  WHARF_PEER_TIMEOUT=2 wharf config\n",
	.takes_operands = true,
	.takes_file = true,
};

/* A variable may hold anything. Returns how many bytes. */
static int
print_harmless(const char *text)
{
	int count = 0;

	for (size_t left = strlen(text), length; left > 0; left -= length, text += length) {
		length = wf_text_safe_length(text, left);
		count += length != 0 ? printf("%.*s", (int)length, text) : printf("?");
		length += length == 0;
	}
	return count;
}

static void
print_origin(const struct config *config, enum config_key key)
{
	const struct config_origin *origin = &config->origins[key];

	if (origin->source == SOURCE_NONE) {
		fputs("default", stdout);
	} else if (origin->source == SOURCE_OPTION) {
		printf("--%s", wf_config_rows[key].name);
	} else if (origin->source == SOURCE_VARIABLE) {
		fputs(wf_config_variable(key).text, stdout);
	} else {
		print_harmless(config->path);
		printf(":%u", origin->line);
	}
}

static void
print_setting(const struct config *config, enum config_key key)
{
	const struct option_row *row = &wf_config_rows[key];
	const char *usual = row->choice != NULL ? row->choice(0) : row->usual;
	int column = printf("%s = ", row->name);

	column += print_harmless(config->origins[key].text ?: usual ?: "none");
	printf("%*s  # ", column < ORIGIN_COLUMN ? ORIGIN_COLUMN - column : 0, "");
	print_origin(config, key);
	putchar('\n');
}

static int
show(const struct options *options, struct fault *fault)
{
	const struct config *config = &options->config;
	struct wharf_device *device = NULL;
	struct token token;

	if (options->operand_count > 1)
		return fault_set(fault, EXIT_USAGE,
				 "config takes one FILE: see wharf config --help");
	puts("[wharf]");
	for (enum config_key key = 0; key < CONFIG_SHARED_KEYS; key++)
		print_setting(config, key);
	if (token_read(&token, config->token_file, fault) == 0)
		device_rehearse(config, "", &device, fault);
	token_wipe(&token);
	wharf_device_close(device);
	return fault->status == 0 ? 0 : -1;
}

static int
run(struct call *call, struct fault *fault)
{
	struct options options;
	int result = options_parse(&options, &usage, NULL, call->argc, call->argv, fault);

	if (result == 0)
		result = show(&options, fault);
	options_free(&options);
	return result;
}

const struct command command_config = {
	.name = "config",
	.summary = "Check a configuration file, and show the settings in force",
	.run = run,
};
