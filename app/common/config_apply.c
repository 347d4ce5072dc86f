/* A section's keys, against a table of options. */
#include "config.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "spec.h"

static int
refuse_key(const struct config *config, const struct config_section *section,
	   const struct config_entry *entry, const struct option_slot *slots, unsigned int count,
	   struct fault *fault)
{
	char keys[256] = "";
	size_t used = 0;

	for (unsigned int i = 0; i < count && used < sizeof(keys); i++)
		if (!slots[i].row->only_typed)
			used += snprintf(keys + used, sizeof(keys) - used, "%s%s",
					 used > 0 ? ", " : "", slots[i].row->name);
	return config_fault(config, entry->line, fault, "[%s] has no key '%.64s': give one of %s",
			    section->kind, entry->key, keys);
}

/* So that the file means the same from any working directory. */
static int
anchor_path(const struct config *config, struct config_entry *entry, struct fault *fault)
{
	const char *slash = strrchr(config->path, '/');
	char *path;

	if (slash == NULL || entry->value[0] == '/' || entry->value[0] == '\0' ||
	    strcasecmp(entry->value, OPTION_NO_PATH) == 0)
		return 0;
	if (asprintf(&path, "%.*s%s", (int)(slash + 1 - config->path), config->path, entry->value) <
	    0)
		return fault_no_memory(fault);
	free(entry->value);
	entry->value = path;
	return 0;
}

static bool
has_relative_key(const struct config_entry *entry)
{
	char path[PATH_MAX];

	return strcmp(entry->key, "dev") == 0 &&
	       spec_value(entry->value, "key", path, sizeof(path)) && path[path[0] == '['] != '/';
}

static int
apply_entry(const struct config *config, struct config_entry *entry, struct option_slot *slot,
	    struct fault *fault)
{
	struct option_row row = *slot->row;
	void *values = slot->values;
	struct fault cause = {0};
	max_align_t unused;

	if (row.kind == OPTION_PATH && anchor_path(config, entry, fault) != 0)
		return -1;
	if (has_relative_key(entry))
		return config_fault(
			config, entry->line, fault,
			"dev's key= would depend on the working directory: give key = FILE on its own line");
	/* A mistake should not lie hidden until the day that the option is left out. */
	if (slot->given) {
		row.offset = 0;
		values = &unused;
	}
	slot->given = true;
	if (option_set(&row, values, entry->value, row.name, &cause) != 0)
		return config_fault(config, entry->line, fault, "%s", cause.text);
	return 0;
}

int
config_apply(const struct config *config, struct config_section *section, struct option_slot *slots,
	     unsigned int count, struct fault *fault)
{
	for (struct config_entry *entry = section->entries; entry != NULL; entry = entry->next) {
		const struct config_entry *first = section->entries;
		unsigned int i = 0;

		while (i < count &&
		       (slots[i].row->only_typed || strcmp(entry->key, slots[i].row->name) != 0))
			i++;
		if (i == count)
			return refuse_key(config, section, entry, slots, count, fault);
		while (strcmp(first->key, entry->key) != 0)
			first = first->next;
		if (first != entry)
			return config_fault(config, entry->line, fault,
					    "line %u has set %s already: keep one of the two",
					    first->line, entry->key);
		if (apply_entry(config, entry, &slots[i], fault) != 0)
			return -1;
	}
	return 0;
}
