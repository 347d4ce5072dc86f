/* A private EAL's command line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_string_fns.h>

#include "base/eal.h"
#include "base/error.h"

#define BLANKS " \t\r\n"

struct given {
	char *words[EAL_WORDS_MAX + 1];
	int count;
};

/* getopt takes the start of a long option, if it has the `least` characters that tell it apart. */
static bool
is_long(const char *word, const char *option, size_t least)
{
	size_t length = strcspn(word, "=");

	return length >= least && strncmp(word, option, length) == 0;
}

/* Only -v can come before another in one word, since the rest take values. */
static bool
is_short(const char *word, char option)
{
	return word[0] == '-' && word[1 + strspn(word + 1, "v")] == option;
}

static bool
has_long(const struct given *given, const char *option, size_t least)
{
	for (int i = 0; i < given->count; i++) {
		if (is_long(given->words[i], option, least))
			return true;
	}
	return false;
}

static bool
names_cores(const struct given *given)
{
	for (int i = 0; i < given->count; i++) {
		if (is_short(given->words[i], 'c') || is_short(given->words[i], 'l'))
			return true;
	}
	return has_long(given, "--lcores", strlen("--lc"));
}

static int
check_word(const char *word, const char *next)
{
	const char *equals = strchr(word, '=');
	const char *value = equals != NULL ? equals + 1 : next != NULL ? next : "";

	if (is_short(word, 'h') || is_long(word, "--help", strlen("--he")) ||
	    (is_long(word, "--log-level", strlen("--lo")) && strcmp(value, "help") == 0))
		return wf_fail(
			EINVAL,
			"with \"%.40s\" EAL would print its help and end the program: drop it, "
			"and see DPDK's guide to EAL's parameters",
			word);
	if (is_long(word, "--proc-type", strlen("--p")) && strcasecmp(value, "primary") != 0)
		return wf_fail(EINVAL, "a private EAL is a primary process: drop \"%.40s\"", word);
	return 0;
}

static int
divide(char *text, struct given *given)
{
	char *rest;

	for (char *word = strtok_r(text, BLANKS, &rest); word != NULL;
	     word = strtok_r(NULL, BLANKS, &rest)) {
		if (given->count == EAL_WORDS_MAX)
			return wf_fail(EINVAL, "EAL's arguments are too many: the most is %d",
				       EAL_WORDS_MAX);
		given->words[given->count++] = word;
	}
	for (int i = 0; i < given->count; i++) {
		if (check_word(given->words[i], given->words[i + 1]) < 0)
			return -EINVAL;
	}
	return 0;
}

/* One lcore on every CPU that the caller may use, so that EAL starts no worker. */
static void
format_lcores(char *text, size_t size)
{
	cpu_set_t cpus;
	size_t used = snprintf(text, size, "--lcores=0@(");

	CPU_ZERO(&cpus);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &cpus))
			used += snprintf(text + used, size - used, "%d,", cpu);
	}
	text[used - 1] = ')';
}

/* Not secure_getenv(), which would hide it from a program that setcap has given privileges. */
static bool
wants_log(void)
{
	const char *setting = getenv("WHARF_EAL_LOG");

	return setting != NULL && strcmp(setting, "1") == 0;
}

/* They come first, so that the caller's override them. */
static void
add_defaults(struct eal_line *line, const struct given *given)
{
	static char program[] = "wharf";
	static char no_telemetry[] = "--no-telemetry";
	static char silence[] = "--log-level=*:emergency";
	static char own_errors[] = "--log-level=lib.eal:error";
	static char memory[] = "-m" RTE_STR(EAL_USUAL_MIB);

	line->count = 0;
	line->words[line->count++] = program;
	if (!has_long(given, "--telemetry", strlen("--te")))
		line->words[line->count++] = no_telemetry;
	line->is_quiet = !wants_log() && !has_long(given, "--log-level", strlen("--lo"));
	if (line->is_quiet) {
		line->words[line->count++] = silence;
		line->words[line->count++] = own_errors;
	}
	if (has_long(given, "--no-huge", strlen("--no-hu")))
		line->words[line->count++] = memory;
	if (!names_cores(given)) {
		format_lcores(line->lcores, sizeof(line->lcores));
		line->words[line->count++] = line->lcores;
	}
}

int
wf_eal_line_make(struct eal_line *line, const char *arguments)
{
	struct given given = {0};

	if (rte_strscpy(line->given, arguments, sizeof(line->given)) < 0)
		return wf_fail(EINVAL, "EAL's arguments are too long: the most is %d characters",
			       EAL_LENGTH_MAX);
	memcpy(line->text, line->given, sizeof(line->text));
	if (divide(line->text, &given) < 0)
		return -EINVAL;
	add_defaults(line, &given);
	memcpy(&line->words[line->count], given.words, (given.count + 1) * sizeof(char *));
	line->count += given.count;
	return 0;
}
