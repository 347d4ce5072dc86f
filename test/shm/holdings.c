#include "holdings.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

unsigned int
count_descriptors(pid_t process, const char *words)
{
	unsigned int count = 0;
	char text[PATH_MAX];
	DIR *folder;

	snprintf(text, sizeof(text), "/proc/%d/fd", process);
	folder = opendir(text);
	CHECK(folder != NULL, "%s: %s", text, strerror(errno));
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof(text));

		count += length > 0 && memmem(text, length, words, strlen(words)) != NULL;
	}
	closedir(folder);
	return count;
}

unsigned int
count_mappings(pid_t process, const char *words)
{
	unsigned int count = 0;
	char text[PATH_MAX];
	FILE *maps;

	snprintf(text, sizeof(text), "/proc/%d/maps", process);
	maps = fopen(text, "re");
	CHECK(maps != NULL, "%s: %s", text, strerror(errno));
	while (fgets(text, sizeof(text), maps) != NULL)
		count += strstr(text, words) != NULL;
	fclose(maps);
	return count;
}

int
lowest_free_descriptor(pid_t process)
{
	for (int descriptor = 0;; descriptor++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/fd/%d", process, descriptor);
		if (lstat(path, &(struct stat){0}) < 0)
			return descriptor;
	}
}

unsigned long
limit_descriptors(pid_t process, unsigned long limit)
{
	struct rlimit was;

	CHECK(prlimit(process, RLIMIT_NOFILE, NULL, &was) == 0 &&
		      prlimit(process, RLIMIT_NOFILE, &(struct rlimit){limit, was.rlim_max},
			      NULL) == 0,
	      "prlimit: %s", strerror(errno));
	return was.rlim_cur;
}

bool
stays_asleep(pid_t process)
{
	struct timespec used[2];
	clockid_t clock;

	CHECK(clock_getcpuclockid(process, &clock) == 0, "the process has gone");
	clock_gettime(clock, &used[0]);
	usleep(100 * MILLISECOND_US);
	clock_gettime(clock, &used[1]);
	return used[0].tv_sec == used[1].tv_sec && used[0].tv_nsec == used[1].tv_nsec;
}
