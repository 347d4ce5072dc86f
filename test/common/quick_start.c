/*
 * Each test is a process, and most would spend longer in starting than in testing. These stand in
 * for functions that the shared libraries call as they start.
 */
#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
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

#define SYSTEM "/sys/devices/system/"

enum presence {
	UNKNOWN,
	PRESENT,
	ABSENT
};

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
 * EAL seeks each of 1,024 CPUs, and each of 128 in each of 32 NUMA nodes, which is 5,000 calls.
 * The answer is the same if the kernel is asked only once about each folder that it does not have.
 */
static bool
is_in_absent_folder(const char *name, const char *family, enum presence *known, size_t count)
{
	char folder[64];
	unsigned long number;

	if (strncmp(name, family, strlen(family)) != 0 || !isdigit(name[strlen(family)]))
		return false;
	number = strtoul(name + strlen(family), NULL, 10);
	if (number >= count)
		return false;
	if (known[number] == UNKNOWN) {
		snprintf(folder, sizeof(folder), "%s%lu", family, number);
		known[number] = faccessat(AT_FDCWD, folder, F_OK, 0) == 0 ? PRESENT : ABSENT;
	}
	return known[number] == ABSENT;
}

int
access(const char *name, int type)
{
	static enum presence nodes[RTE_MAX_NUMA_NODES], cpus[CPU_SETSIZE];

	if (!is_in_absent_folder(name, SYSTEM "node/node", nodes, RTE_DIM(nodes)) &&
	    !is_in_absent_folder(name, SYSTEM "cpu/cpu", cpus, RTE_DIM(cpus)))
		return faccessat(AT_FDCWD, name, type, 0);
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
