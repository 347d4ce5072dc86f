/*
 * DPDK's telemetry: /wharf/KIND/list and /wharf/KIND/stats, after the manner of /ethdev. Each
 * answer is flat and small, since DPDK 22.11 nests little and cuts a long one short in silence.
 */
#include "base/board/board.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_telemetry.h>

#include "base/clock.h"

#define PREFIX	 "/wharf/"
#define ELLIPSIS "..."

struct question {
	const char *kind; /* It ends at a slash. */
	uint64_t id;	  /* 0 for any. */
	struct rte_tel_data *answer;
};

static bool
is_of_kind(const struct wharf_stats_row *row, const struct question *question)
{
	size_t length = strlen(row->kind);

	return strncmp(question->kind, row->kind, length) == 0 && question->kind[length] == '/';
}

/* DPDK 22.11 leaves controls out, and makes broken JSON of any byte that is not ASCII. */
static void
add_name(struct rte_tel_data *answer, const char *name)
{
	char text[RTE_TEL_MAX_STRING_LEN];
	const char *end = text + sizeof(text) - sizeof(ELLIPSIS) - strlen("\\xNN");
	char *at = text;

	for (; *name != '\0' && at <= end; name++) {
		if (*name >= ' ' && *name <= '~' && *name != '\\')
			*at++ = *name;
		else
			at += sprintf(at, "\\x%02x", (unsigned char)*name);
	}
	stpcpy(at, *name != '\0' ? ELLIPSIS : "");
	rte_tel_data_add_dict_string(answer, "name", text);
}

static uint64_t
age_us(const struct wharf_stats_row *row)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * SECOND + now.tv_nsec - row->time_ns) / MICROSECOND;
}

static int
add_id(const struct wharf_stats_row *row, void *context)
{
	const struct question *question = context;

	if (is_of_kind(row, question) && (question->id == 0 || question->id == row->parent))
		rte_tel_data_add_array_u64(question->answer, row->id);
	return 0;
}

static int
add_figures(const struct wharf_stats_row *row, void *context)
{
	const struct question *question = context;
	struct rte_tel_data *answer = question->answer;

	if (!is_of_kind(row, question) || (question->id != 0 && question->id != row->id))
		return 0;
	rte_tel_data_start_dict(answer);
	add_name(answer, row->name);
	rte_tel_data_add_dict_u64(answer, "id", row->id);
	rte_tel_data_add_dict_u64(answer, "parent", row->parent);
	rte_tel_data_add_dict_u64(answer, "age_us", age_us(row));
	for (uint32_t i = 0; i < row->figure_count; i++)
		rte_tel_data_add_dict_u64(answer, row->figures[i].name, row->figures[i].value);
	return 1;
}

static int
ask(const char *command, const char *parameter, struct rte_tel_data *answer,
    int (*each)(const struct wharf_stats_row *row, void *context))
{
	struct question question = {.kind = command + strlen(PREFIX), .answer = answer};
	char *end;

	if (parameter != NULL) {
		question.id = strtoull(parameter, &end, 10);
		if (question.id == 0 || end[strspn(end, " \r\n")] != '\0')
			return -1;
	}
	return wharf_stats_list(0, each, &question);
}

static int
answer_list(const char *command, const char *parameter, struct rte_tel_data *answer)
{
	rte_tel_data_start_array(answer, RTE_TEL_U64_VAL);
	return ask(command, parameter, answer, add_id);
}

static int
answer_stats(const char *command, const char *parameter, struct rte_tel_data *answer)
{
	return ask(command, parameter, answer, add_figures) == 1 ? 0 : -1;
}

/* DPDK cannot forget a command, so whatever holds this code must outlast any dlclose(). */
static void
stay_loaded(void)
{
	Dl_info object;

	if (dladdr(wf_row_kinds, &object) != 0 &&
	    dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == NULL)
		dlerror();
}

/* They cost nothing if EAL has no telemetry, and DPDK does not say whether it has. */
static void
register_commands(void)
{
	stay_loaded();
	for (size_t kind = 0; kind < ROW_KINDS; kind++) {
		char command[32];

		(void)snprintf(command, sizeof(command), PREFIX "%s/list", wf_row_kinds[kind].name);
		rte_telemetry_register_cmd(command, answer_list,
					   "Returns ids. Parameters: int parent's id (optional)");
		(void)snprintf(command, sizeof(command), PREFIX "%s/stats",
			       wf_row_kinds[kind].name);
		rte_telemetry_register_cmd(command, answer_stats,
					   "Returns counters. Parameters: int id (or the first)");
	}
}

void
wf_telemetry_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_commands);
}
