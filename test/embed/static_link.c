/* A program that has DPDK's archives, net_null's among them, and lacks --whole-archive. */
#include <wharf/wharf.h>

#include "check.h"

int
main(void)
{
	struct wharf_device *device;

	REFUSED(wharf_device_open("ethdev,vdev=[net_null0],ip=198.18.0.1", NULL, &device), ENODEV,
		"no DPDK driver net_null: install it, or link it in (with --whole-archive");
	/* Wharf calls this one by name, so the linker kept it, but not the pools'. */
	REFUSED(wharf_device_open("ethdev,vdev=[net_ring0],ip=198.18.0.1", NULL, &device), ENODEV,
		"no DPDK driver mempool_ring");
	return 0;
}
