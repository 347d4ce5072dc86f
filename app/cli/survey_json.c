/* A survey as JSON: each object is in a list of its parent's, which is named after its kind. */
#include "survey.h"

#include <stdlib.h>
#include <string.h>

#include "print.h"

/* So that a script finds these, even when they are empty. The process's kind is "". */
static const struct {
	const char *kind;
	const char *list;
} lists[] = {
	{"", "devices"},       {"", "owners"},	{"device", "loops"}, {"loop", "peers"},
	{"loop", "endpoints"}, {"loop", "cqs"}, {"owner", "queues"},
};

/* Each of these frees the object and returns NULL if it fails, and may be given NULL. */

static json_t *
add(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *
add_lists(json_t *object, const char *kind)
{
	for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++)
		if (strcmp(lists[i].kind, kind) == 0)
			object = add(object, lists[i].list, json_array());
	return object;
}

static json_t *
integer(uint64_t value)
{
	return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value);
}

static json_t *
describe(const struct survey *survey, const struct item *item)
{
	const struct wharf_stats_row *row = &item->row;
	json_t *object = add(json_object(), "id", integer(row->id));
	json_t *rates = item->has_rates ? json_object() : json_null();
	json_t *counters = json_object();

	for (uint32_t i = 0; i < row->figure_count; i++) {
		counters = add(counters, row->figures[i].name, integer(row->figures[i].value));
		if (item->has_rates && (row->figures[i].flags & WHARF_FIGURE_COUNT))
			rates = add(rates, row->figures[i].name, json_real(item->rates[i]));
	}
	object = print_add_bytes(object, "name", row->name, strlen(row->name));
	object = add(object, "age_us", integer(survey_age_us(survey, item)));
	return add_lists(add(add(object, "counters", counters), "rates", rates), row->kind);
}

static json_t *
describe_process(const struct wharf_stats_row *row)
{
	json_t *object = add(json_object(), "pid", integer(row->pid));

	return add_lists(print_add_bytes(object, "program", row->program, strlen(row->program)),
			 "");
}

/* The parent takes the child's reference, even if this fails. */
static bool
adopt(json_t *parent, const char *kind, json_t *child)
{
	char key[80];

	snprintf(key, sizeof(key), "%ss", kind);
	if (!json_is_array(json_object_get(parent, key)))
		json_object_set_new(parent, key, json_array());
	return json_array_append_new(json_object_get(parent, key), child) == 0;
}

json_t *
survey_json(const struct survey *survey)
{
	json_t **objects = calloc(survey->count + 1, sizeof(json_t *));
	json_t *processes = json_array();
	json_t *process = NULL;
	bool is_whole = objects != NULL;

	for (size_t i = 0; i < survey->count && is_whole; i++) {
		const struct item *item = survey->items[i];

		if (survey_begins_process(survey, i)) {
			process = describe_process(&item->row);
			is_whole = json_array_append_new(processes, process) == 0;
		}
		/* Its parent has closed, or had not opened when that was looked for. */
		if (!is_whole || (item->row.parent != 0 &&
				  (item->parent == NULL || objects[item->parent->index] == NULL)))
			continue;
		objects[i] = describe(survey, item);
		is_whole = adopt(item->parent != NULL ? objects[item->parent->index] : process,
				 item->row.kind, objects[i]);
	}
	free(objects);
	if (is_whole)
		return processes;
	json_decref(processes);
	return NULL;
}
