/*
 * Each test is a process, and most would spend longer in starting than in testing. These stand in
 * for functions that the shared libraries call as they start.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#define PLUGIN(name) RTE_EAL_PMD_PATH "/librte_" name ".so"

/* A test that needs another driver adds it here. */
static const char *const plugins[] = {
	PLUGIN("mempool_ring"), PLUGIN("net_af_packet"), PLUGIN("net_memif"),
	PLUGIN("net_null"),	PLUGIN("net_ring"),	 PLUGIN("net_tap"),
};

/*
 * EAL loads all that is in its folder of plugins, over a hundred, so it is shown a folder that has
 * none. With TEST_PLUGINS=all it has its way, as it does in wharf-perf and the examples.
 */
DIR *
opendir(const char *name)
{
	int descriptor;

	if (strcmp(name, RTE_EAL_PMD_PATH) == 0 && getenv("TEST_PLUGINS") == NULL) {
		for (size_t i = 0; i < RTE_DIM(plugins); i++) {
			if (dlopen(plugins[i], RTLD_NOW) == NULL) {
				fprintf(stderr, "%s\n", dlerror());
				return NULL;
			}
		}
		name = "/proc/self/ns";
	}
	descriptor = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return descriptor < 0 ? NULL : fdopendir(descriptor);
}

/*
 * libgit2 starts by reading every root certificate on the machine. Criterion wants it only for the
 * assertions in <criterion/new/assert.h>, which tests therefore must not use.
 */
int git_libgit2_init(void);
int git_libgit2_shutdown(void);

int
git_libgit2_init(void)
{
	return 1;
}

int
git_libgit2_shutdown(void)
{
	return 0;
}
