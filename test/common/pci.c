#include "pci.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include "check.h"

/* test/vm/guest.sh writes a file for each pair, with its two PCI addresses. */
#define PAIRS "/run/vm/nics/%s-*"

#define ADDRESS_SIZE 16

/* NULL if there is no such NIC. */
static const char *
driver_of(const char *link)
{
	if (strcmp(link, "e1000e") == 0)
		return "e1000";
	return strcmp(link, "virtio") == 0 || strcmp(link, "vmxnet3") == 0 ? link : NULL;
}

bool
pci_is_nic(const char *link)
{
	return driver_of(link) != NULL;
}

/* NULL if another process has it. The lock goes with this one, however that ends. */
static FILE *
try_pair(const char *path)
{
	FILE *pair = fopen(path, "re");

	CHECK(pair != NULL, "%s: %s", path, strerror(errno));
	if (flock(fileno(pair), LOCK_EX | LOCK_NB) == 0)
		return pair;
	fclose(pair);
	return NULL;
}

static void
claim_pair(const char *link, char addresses[2][ADDRESS_SIZE])
{
	static FILE *pair;
	char pattern[64];
	glob_t pairs;

	snprintf(pattern, sizeof(pattern), PAIRS, link);
	CHECK(glob(pattern, 0, NULL, &pairs) == 0,
	      "there is no %s NIC: use TEST_LINK=%s ./run vm COMMAND", link, link);
	while (pair == NULL) {
		for (size_t i = 0; i < pairs.gl_pathc && pair == NULL; i++)
			pair = try_pair(pairs.gl_pathv[i]);
		if (pair == NULL)
			usleep(10 * MILLISECOND_US);
	}
	globfree(&pairs);
	CHECK(fscanf(pair, "%15s %15s", addresses[0], addresses[1]) == 2, "%s: no addresses",
	      pattern);
}

void
pci_start(const char *link)
{
	static char line[256]; /* EAL keeps pointers into it. */
	char addresses[2][ADDRESS_SIZE];
	char *arguments[16] = {0};
	int count;

	claim_pair(link, addresses);
	/* One lcore on every CPU, so that EAL neither pins this thread nor starts a worker. */
	snprintf(line, sizeof(line),
		 "test --in-memory --no-telemetry --log-level=*:error --lcores=0@(0-%ld) "
		 "-d librte_net_%s.so -a %s -a %s",
		 sysconf(_SC_NPROCESSORS_ONLN) - 1, driver_of(link), addresses[0], addresses[1]);
	count = rte_strsplit(line, sizeof(line), arguments, RTE_DIM(arguments) - 1, ' ');
	CHECK(rte_eal_init(count, arguments) >= 0, "EAL: %s", rte_strerror(rte_errno));
	CHECK(rte_eth_dev_count_avail() == 2, "EAL did not take both of %s and %s", addresses[0],
	      addresses[1]);
}
