#include "options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/spec.h"

static struct spec given;
static struct {
	const char *key;
	uint64_t usual;
} asked[SPEC_PAIRS_MAX];
static unsigned int asked_count;

void
options_take(int count, char **arguments)
{
	for (; (int)given.count < RTE_MIN(count, SPEC_PAIRS_MAX); given.count++) {
		char *rest = arguments[given.count];

		given.pairs[given.count].key = strsep(&rest, "=");
		given.pairs[given.count].value = rest != NULL ? rest : "";
	}
}

static void
note(const char *key, uint64_t usual, int error)
{
	if (error < 0) {
		fprintf(stderr, "fabric: %s\n", wharf_error());
		exit(EXIT_USAGE);
	}
	asked[asked_count].key = key;
	asked[asked_count++].usual = usual;
}

uint64_t
option(const char *key, uint64_t usual, uint64_t least, uint64_t most)
{
	uint64_t value = usual;

	note(key, usual, wf_spec_number(&given, key, least, most, &value));
	return value;
}

double
option_chance(const char *key)
{
	double chance = 0;

	note(key, 0, wf_spec_chance(&given, key, &chance));
	return chance;
}

void
options_finish(void)
{
	unsigned int known = 0;

	for (unsigned int i = 0; i < asked_count; i++)
		known += wf_spec_text(&given, asked[i].key) != NULL;
	if (known == given.count)
		return;
	fputs("fabric: give each at most once, of these options:", stderr);
	for (unsigned int i = 0; i < asked_count; i++)
		fprintf(stderr, " %s=%" PRIu64, asked[i].key, asked[i].usual);
	fputs("\n", stderr);
	exit(EXIT_USAGE);
}
