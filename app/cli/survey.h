/* What Wharf's processes have published, at one moment. `wharf stat` and `wharf top` show it. */
#ifndef CLI_SURVEY_H
#define CLI_SURVEY_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include <wharf/stats.h>

#include "fault.h"

/* Processes publish ten times a second, so a rate over much less than this is coarse. */
#define SURVEY_SPAN_US UINT64_C(500000)

struct item {
	struct wharf_stats_row row;
	const struct item *parent; /* NULL if it has none. */
	size_t index;
	unsigned int depth;
	bool has_rates; /* It was in the survey before. */
	double *rates;	/* For each figure, in a second. */
};

/* The processes to look at. With none, all. */
struct choice {
	char **pids;
	int count;
};

struct survey {
	struct item **items; /* By process, and then by id. */
	size_t count;
	size_t room;
	uint64_t time_ns;
	bool is_of_all; /* No process was chosen. */
};

/* survey.c */

/*
 * After interrupt_catch(), takes the first, into one that is all zero. It fails if there is a
 * choice, and none of it is found.
 */
int survey_begin(struct survey *survey, const struct choice *choice, struct fault *fault);
/* Replaces the survey, and works out the rates since. */
int survey_take(struct survey *survey, const struct choice *choice, struct fault *fault);
void survey_free(struct survey *survey);

/* Whether that item is the first of its process. */
bool survey_begins_process(const struct survey *survey, size_t index);
uint64_t survey_age_us(const struct survey *survey, const struct item *item);

/* survey_json.c: a list of processes. NULL if there is no memory. */
json_t *survey_json(const struct survey *survey);

/* survey_text.c */

/* As tables, in so many lines at most, or with 0 in as many as it takes. */
int survey_print(const struct survey *survey, unsigned int height, struct fault *fault);
void survey_print_all(const struct survey *survey);

#endif
