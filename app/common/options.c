#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "device.h"
#include "value.h"

/* What getopt_long() returns for a word that is no option, when it takes words in order. */
#define OPERAND 1
/* It returns a row's place in a reading plus this. */
#define FIRST_ROW 256
#define ROWS_MAX  (2 * OPTION_ROWS_MAX)

#define AT(field) offsetof(struct options, field)

/* clang-format off */
static const struct option_row shared_rows[] = {
	{"dev", "SPEC", "The device, as DRIVER[,KEY=VALUE...] (" DEFAULT_DEVICE ")",
	 OPTION_TEXT, .offset = AT(dev)},
	{"key", "FILE", "A file from `wharf keygen`. Implies --policy encrypted",
	 OPTION_PATH, .offset = AT(key)},
	{"policy", "LEAST", "Accept no less",
	 OPTION_CHOICE, AT(policy), .choice = policy_name},
	{"token-file", "FILE", "A file that holds a queue's token",
	 OPTION_PATH, .offset = AT(token_file)},
	{"peer-timeout", "T", "The silence after which the other end is dead (5)",
	 OPTION_TIMEOUT, AT(peer_timeout_us), .least = 1},
	{"config", "FILE", "A configuration file",
	 OPTION_PATH, .offset = AT(config)},
	{0},
};
/* clang-format on */

/* The usage's rows, then the shared ones, and last of those --config. */
struct reading {
	struct options *options;
	const struct usage *usage;
	struct option_slot slots[ROWS_MAX];
	unsigned int own_count;
	unsigned int count;
};

static void
begin(struct reading *reading, struct options *options, const struct usage *usage, void *values)
{
	*options = (struct options){0};
	*reading = (struct reading){.options = options, .usage = usage};
	reading->own_count = option_make_slots(reading->slots, usage->rows, values);
	reading->count = reading->own_count + option_make_slots(reading->slots + reading->own_count,
								shared_rows, options);
}

static void
print_help(const struct reading *reading)
{
	fputs(reading->usage->head, stdout);
	for (unsigned int i = 0; i < reading->count; i++)
		option_print_help(reading->slots[i].row);
	fputs("  -h, --help            Print this\n"
	      "  -V, --version         Print the version\n",
	      stdout);
	fputs(reading->usage->tail, stdout);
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
	char source[64];

	for (unsigned int i = 0; i < reading->count; i++) {
		struct option_slot *slot = &reading->slots[i];

		if (option != (int)(FIRST_ROW + i) && option != slot->row->letter)
			continue;
		slot->given = true;
		snprintf(source, sizeof(source), "--%s", slot->row->name);
		return option_set(slot->row, slot->values, optarg != NULL ? optarg : "yes", source,
				  fault);
	}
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
		const struct option_row *row = reading->slots[i].row;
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

/* One that is empty is not set. */
static int
read_variable(struct option_slot *slot, struct fault *fault)
{
	char name[64];
	const char *text;

	if (slot->given || slot->row->only_typed)
		return 0;
	snprintf(name, sizeof(name), "WHARF_%s", slot->row->name);
	for (char *c = name; *c != '\0'; c++)
		*c = *c == '-' ? '_' : toupper(*c);
	text = getenv(name);
	slot->given = text != NULL && *text != '\0';
	return slot->given ? option_set(slot->row, slot->values, text, name, fault) : 0;
}

/* The file cannot name another, so --config is no key. */
static int
read_section(struct reading *reading, const char *kind, unsigned int first, struct fault *fault)
{
	struct config *file = &reading->options->file;

	for (struct config_section *each = file->sections; each != NULL; each = each->next)
		if (strcmp(each->kind, kind) == 0)
			return config_apply(file, each, reading->slots + first,
					    reading->count - 1 - first, fault);
	return 0;
}

static int
read_untyped(struct reading *reading, struct fault *fault)
{
	struct options *options = reading->options;
	const char *own = reading->usage->section;

	for (unsigned int i = own != NULL ? 0 : reading->own_count; i < reading->count; i++)
		if (read_variable(&reading->slots[i], fault) != 0)
			return -1;
	if (options->config == NULL)
		return 0;
	/* A program's own section takes the shared keys too, and comes first. */
	if (config_read(&options->file, options->config, fault) != 0 ||
	    (own != NULL && read_section(reading, own, 0, fault) != 0))
		return -1;
	return read_section(reading, CONFIG_SHARED, reading->own_count, fault);
}

int
options_parse(struct options *options, const struct usage *usage, void *values, int argc,
	      char **argv, struct fault *fault)
{
	struct reading reading;
	int result;

	begin(&reading, options, usage, values);
	result = read_arguments(&reading, argc, argv, fault);
	return result != 0 ? result : read_untyped(&reading, fault);
}

int
options_inherit(struct options *options, const char *config, struct fault *fault)
{
	static const struct usage bare;
	struct reading reading;
	struct option_slot *slot;

	begin(&reading, options, &bare, NULL);
	slot = &reading.slots[reading.count - 1];
	slot->given = config != NULL;
	if (slot->given && option_set(slot->row, options, config, "--config", fault) != 0)
		return -1;
	return read_untyped(&reading, fault);
}

void
options_print(const struct options *options)
{
	struct options keys = *options;

	keys.config = NULL;
	option_print_values(shared_rows, &keys);
}

void
options_free(struct options *options)
{
	config_free(&options->file);
	*options = (struct options){0};
}

static const char *
spec_of(const struct options *options)
{
	return options->dev != NULL ? options->dev : DEFAULT_DEVICE;
}

int
options_open_listener(const struct options *options, const char *listen,
		      struct wharf_device **device, struct fault *fault)
{
	char ip[INET6_ADDRSTRLEN];

	if (device_ip_to_listen(spec_of(options), listen, ip, fault) != 0)
		return -1;
	return device_open(spec_of(options), ip, options->key, options->policy, device, fault);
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
		if (device_ip_to_call(spec_of(options), server, &address, ip, fault) != 0)
			return -1;
	}
	return device_open(spec_of(options), ip, options->key, options->policy, device, fault);
}
