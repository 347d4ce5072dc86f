#include "pci.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include "check.h"
#include "vm.h"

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

void
pci_start(const char *link)
{
	static char line[256]; /* EAL keeps pointers into it. */
	char addresses[2][PAIR_ADDRESS_SIZE];
	char *arguments[16] = {0};
	int count;

	vm_claim_pair(link, addresses);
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
