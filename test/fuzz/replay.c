/*
 * Runs a target without libFuzzer, in any build.
 *
 *	replay TARGET              its seeds, and the findings that are kept for it
 *	replay TARGET FILE...      those inputs
 *	replay TARGET --sow FOLDER writes its seeds there
 *	replay --list              names the targets
 */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target.h"

static const struct target *target;
static const char *folder;
static unsigned int count;

static void
run(const uint8_t *bytes, size_t size)
{
	uint8_t *copy = copy_bytes(bytes, size);

	target->run(copy, size);
	free(copy);
	count++;
}

static void
run_file(const char *path)
{
	static uint8_t bytes[64 * KIB];
	FILE *file = fopen(path, "rb");
	size_t size;

	CHECK(file != NULL, "%s: %s", path, strerror(errno));
	size = fread(bytes, 1, sizeof(bytes), file);
	CHECK(feof(file), "%s cannot be read whole", path);
	fclose(file);
	fprintf(stderr, "%s\n", path);
	run(bytes, size);
}

static void
run_kept(void)
{
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*", target->name);
	CHECK(chdir(KEPT) == 0, KEPT ": %s", strerror(errno));
	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		run_file(found.gl_pathv[i]);
	globfree(&found);
}

static void
save(const uint8_t *bytes, size_t size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%03u", folder, count++);
	file = fopen(path, "wb");
	CHECK(file != NULL && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "%s: %s",
	      path, strerror(errno));
}

int
main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--list") == 0) {
		target_list(stdout);
		return 0;
	}
	target = target_find(argv[1]);
	if (argc == 4 && strcmp(argv[2], "--sow") == 0) {
		folder = argv[3];
		target->sow(save);
		return 0;
	}
	for (int i = 2; i < argc; i++)
		run_file(argv[i]);
	if (argc == 2) {
		target->sow(run);
		target->check_depth();
		run_kept();
	}
	printf("%s: %u inputs did no harm\n", target->name, count);
	return 0;
}
