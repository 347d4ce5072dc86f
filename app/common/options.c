#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include <rte_debug.h>

#include <wharf/config.h>

#include "arguments.h"
#include "config/fields.h"
#include "device.h"

/* What getopt_long() returns for a word that is no option, when it takes words in order. */
#define OPERAND 1
/* It returns a row's place in a reading plus this. */
#define FIRST_ROW 256
#define ROWS_MAX  64

const struct option_row options_file_row = {"config", "FILE", "A configuration file, or none",
					    .kind = OPTION_TEXT};

/* The usage's rows, then the configuration's, and last --config. */
struct reading {
	struct options *options;
	const struct usage *usage;
	void *values;
	const char *path;
	const struct option_row *rows[ROWS_MAX];
	unsigned int own_count;
	unsigned int count;
};

void
options_begin(struct options *options)
{
	/* Or the library would give back what --key none has taken away. */
	wharf_config_ignore();
	*options = (struct options){.config.preview = wharf_device_preview};
}

int
options_set(struct options *options, enum config_key key, const char *text, struct fault *fault)
{
	struct mistake mistake = {0};

	wf_config_set(&options->config, key, text, &mistake);
	return fault_from_mistake(fault, &mistake);
}

int
options_finish(struct options *options, const char *path, struct fault *fault)
{
	struct config *config = &options->config;
	struct mistake mistake = {0};

	wf_config_read(config, path, &mistake);
	/* What --dev says is an option too. */
	for (enum config_key key = 0; key < CONFIG_SHARED_KEYS && config->dev != NULL; key++)
		if (config->origins[key].source != SOURCE_OPTION &&
		    wf_fields_has(config->dev, wf_config_rows[key].name))
			wf_config_drop(config, key);
	return fault_from_mistake(fault, &mistake);
}

static void
add_row(struct reading *reading, const struct option_row *row)
{
	RTE_VERIFY(reading->count < ROWS_MAX);
	reading->rows[reading->count++] = row;
}

static void
list_rows(struct reading *reading)
{
	for (const struct option_row *row = reading->usage->rows; row != NULL && row->name != NULL;
	     row++)
		add_row(reading, row);
	reading->own_count = reading->count;
	if (reading->usage->has_no_settings)
		return;
	/* The daemon's own come first. */
	for (unsigned int i = 0, count = wf_config_count(&reading->options->config); i < count; i++)
		add_row(reading, &wf_config_rows[(CONFIG_SHARED_KEYS + i) % count]);
	add_row(reading, &options_file_row);
}

static void
print_help(const struct reading *reading)
{
	fputs(reading->usage->head, stdout);
	for (unsigned int i = 0; i < reading->count; i++)
		option_print_help(reading->rows[i]);
	fputs("  -h, --help            Print this\n"
	      "  -V, --version         Print the version\n",
	      stdout);
	fputs(reading->usage->tail, stdout);
}

static int
take_row(struct reading *reading, unsigned int index, const char *text, struct fault *fault)
{
	const struct option_row *row = reading->rows[index];
	bool is_own = index < reading->own_count;
	struct mistake mistake = {0};
	char source[64];

	if (!is_own && row != &options_file_row)
		return options_set(reading->options, row - wf_config_rows, text, fault);
	snprintf(source, sizeof(source), "--%s", row->name);
	wf_option_set(row, is_own ? reading->values : &reading->path, text, source, &mistake);
	return fault_from_mistake(fault, &mistake);
}

static int
take_operand(struct reading *reading, char *word, struct fault *fault)
{
	if (!reading->usage->takes_operands)
		return fault_set(fault, EXIT_USAGE, "'%.64s' belongs to no option: see %s --help",
				 word, reading->usage->name);
	reading->options->operands[reading->options->operand_count++] = word;
	return 0;
}

static int
take_option(struct reading *reading, int option, char *word, struct fault *fault)
{
	const char *name = reading->usage->name;

	for (unsigned int i = 0; i < reading->count; i++)
		if (option == (int)(FIRST_ROW + i) || option == reading->rows[i]->letter)
			return take_row(reading, i, optarg != NULL ? optarg : "yes", fault);
	switch (option) {
	case OPERAND:
		return take_operand(reading, word, fault);
	case 'h':
		print_help(reading);
		return 1;
	case 'V':
		arguments_print_version();
		return 1;
	case ':':
		return fault_set(fault, EXIT_USAGE, "%s needs a value: see %s --help", word, name);
	default:
		return fault_set(fault, EXIT_USAGE,
				 "there is no option '%.64s': see %s --help, and end EAL's with --",
				 word, name);
	}
}

static int
read_arguments(struct reading *reading, int argc, char **argv, struct fault *fault)
{
	struct option longs[ROWS_MAX + 3] = {
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
	};
	char letters[2 * ROWS_MAX + sizeof("-:hV")] = "-:hV";
	char *letter = letters + strlen(letters);
	int result = 0;

	for (unsigned int i = 0; i < reading->count; i++) {
		const struct option_row *row = reading->rows[i];
		bool is_switch = row->kind == OPTION_SWITCH;

		/* So that --spin=no can undo what the file says. */
		longs[2 + i] = (struct option){row->name,
					       is_switch ? optional_argument : required_argument,
					       NULL, FIRST_ROW + i};
		if (row->letter != '\0')
			*letter++ = row->letter;
		if (row->letter != '\0' && !is_switch)
			*letter++ = ':';
	}
	/* Over words that have been read. */
	reading->options->operands = argv + 1;
	for (optind = 0; result == 0;) {
		char *word = argv[optind != 0 ? optind : 1];
		int option = getopt_long(argc, argv, letters, longs, NULL);

		if (option == -1)
			break;
		result = take_option(reading, option, word, fault);
	}
	while (result == 0 && optind < argc)
		result = take_operand(reading, argv[optind++], fault);
	return result;
}

int
options_parse(struct options *options, const struct usage *usage, void *values, int argc,
	      char **argv, struct fault *fault)
{
	struct reading reading = {.options = options, .usage = usage, .values = values};
	int result;

	options_begin(options);
	options->config.is_daemon = usage->is_daemon;
	list_rows(&reading);
	result = read_arguments(&reading, argc, argv, fault);
	if (result == 0 && usage->takes_file && options->operand_count > 0)
		reading.path = options->operands[0];
	if (result != 0 || usage->has_no_settings)
		return result;
	return options_finish(options, reading.path, fault);
}

void
options_free(struct options *options)
{
	wf_config_free(&options->config);
	*options = (struct options){0};
}

int
options_open_listener(const struct options *options, const char *listen,
		      struct wharf_device **device, struct fault *fault)
{
	char ip[INET6_ADDRSTRLEN];

	if (device_ip_to_listen(device_spec(&options->config), listen, ip, fault) != 0)
		return -1;
	return device_open(&options->config, device_spec(&options->config), ip, device, fault);
}

int
options_open_caller(const struct options *options, const char *server, struct wharf_device **device,
		    struct fault *fault)
{
	char ip[INET6_ADDRSTRLEN] = "";
	struct wharf_address address;

	if (server != NULL) {
		int error = wharf_address_parse(server, &address);

		if (error != 0)
			return fault_from_input(fault, error);
		if (device_ip_to_call(device_spec(&options->config), server, &address, ip, fault) !=
		    0)
			return -1;
	}
	return device_open(&options->config, device_spec(&options->config), ip, device, fault);
}
