#include "switches.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

struct status {
	char name[32];
	bool asleep;
	uint64_t switches;
};

/* All zero for one that has ended. */
static struct status
status_of(pid_t thread)
{
	struct status status = {0};
	char line[256];
	FILE *file;

	snprintf(line, sizeof(line), "/proc/self/task/%d/status", thread);
	file = fopen(line, "r");
	if (file == NULL)
		return status;
	while (fgets(line, sizeof(line), file) != NULL) {
		if (strstr(line, "State:") != NULL)
			status.asleep = strstr(line, "sleeping") != NULL;
		else if (strstr(line, "ctxt_switches:") != NULL)
			status.switches += strtoull(strchr(line, ':') + 1, NULL, 10);
		else
			(void)sscanf(line, "Name: %31s", status.name);
	}
	fclose(file);
	return status;
}

uint64_t
switches_of_sleeper(pid_t thread)
{
	const struct status status = status_of(thread);

	return status.asleep ? status.switches : 0;
}

uint64_t
switches_of_named(const char *prefix)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *entry;
	uint64_t switches = 0;
	bool asleep = true;

	CHECK(threads != NULL, "opendir: %s", strerror(errno));
	while ((entry = readdir(threads)) != NULL) {
		const struct status status = status_of((pid_t)strtol(entry->d_name, NULL, 10));

		if (strncmp(status.name, prefix, strlen(prefix)) == 0) {
			switches += status.switches;
			asleep &= status.asleep;
		}
	}
	closedir(threads);
	return asleep ? switches : 0;
}
