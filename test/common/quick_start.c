/*
 * Each test is a process, and most would spend longer in starting than in testing. These stand in
 * for functions that the shared libraries call as they start.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_memory.h>

#define PLUGIN(name) RTE_EAL_PMD_PATH "/librte_" name ".so"

/* A test that needs another driver adds it here. */
static const char *const plugins[] = {
	PLUGIN("mempool_ring"), PLUGIN("net_af_packet"), PLUGIN("net_memif"),
	PLUGIN("net_null"),	PLUGIN("net_ring"),	 PLUGIN("net_tap"),
};

/* With TEST_PLUGINS=all EAL has its own plugins and memory, as in wharf-perf and the examples. */
static bool
hurries_eal(void)
{
	return getenv("TEST_PLUGINS") == NULL;
}

/* EAL loads all that is in its folder of plugins, over a hundred, so it is shown an empty one. */
DIR *
opendir(const char *name)
{
	int descriptor;

	if (strcmp(name, RTE_EAL_PMD_PATH) == 0 && hurries_eal()) {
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
 * EAL seeks each of 128 CPUs in each of 32 NUMA nodes, which is 4,000 calls. The answer is the
 * same if the kernel is asked only about the nodes that it has.
 */
int
access(const char *name, int type)
{
	static const char nodes[] = "/sys/devices/system/node/node";
	static enum {
		UNKNOWN,
		PRESENT,
		ABSENT
	} known[RTE_MAX_NUMA_NODES];
	unsigned long node = RTE_DIM(known);
	char folder[sizeof(nodes) + 20];

	if (strncmp(name, nodes, strlen(nodes)) == 0)
		node = strtoul(name + strlen(nodes), NULL, 10);
	if (node >= RTE_DIM(known) || known[node] == PRESENT)
		return faccessat(AT_FDCWD, name, type, 0);
	if (known[node] == UNKNOWN) {
		snprintf(folder, sizeof(folder), "%s%lu", nodes, node);
		known[node] = faccessat(AT_FDCWD, folder, F_OK, 0) == 0 ? PRESENT : ABSENT;
		return faccessat(AT_FDCWD, name, type, 0);
	}
	errno = ENOENT;
	return -1;
}

/*
 * Making a pool touches every page of it, and the kernel has only small pages for a file in
 * memory. Without that file EAL takes anonymous memory, which can have transparent huge ones.
 */
int
memfd_create(const char *name, unsigned int flags)
{
	typeof(memfd_create) *real = dlsym(RTLD_NEXT, __func__);

	if (strcmp(name, "nohuge") != 0 || !hurries_eal())
		return real(name, flags);
	errno = ENOSYS;
	return -1;
}

static int
ask_for_huge_pages(const struct rte_memseg_list *list, void *unused __rte_unused)
{
	madvise(list->base_va, list->len, MADV_HUGEPAGE);
	return 0;
}

int
rte_eal_init(int argc, char **argv)
{
	typeof(rte_eal_init) *real = dlsym(RTLD_NEXT, __func__);
	/* Some tests are not linked to DPDK. */
	typeof(rte_memseg_list_walk) *walk = dlsym(RTLD_NEXT, "rte_memseg_list_walk");
	const int result = real(argc, argv);

	if (result >= 0 && hurries_eal())
		walk(ask_for_huge_pages, NULL);
	return result;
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
