/* For programs that know about DPDK: its EAL and its ports. */
#ifndef WHARF_DPDK_H
#define WHARF_DPDK_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Makes sure that EAL is running, as opening a device does. If the program has
 * not called rte_eal_init(), this starts a private EAL with `memory_bytes` for
 * mbufs (0 for 256 MiB). That one uses no hugepages and no PCI device, prints
 * nothing, and leaves the caller's affinity, signals and getopt state alone.
 *
 * -EIO: it did not start, and DPDK allows no second try.
 */
WHARF_API int wharf_eal_start(uint64_t memory_bytes);

/**
 * Makes two ring ports that are wired to each other, with `queues` queues each,
 * and starts EAL if need be. Open them as "ethdev,port=N,ip=...".
 *
 * -EINVAL: `queues` is not 1 to 16. -ENOSPC: DPDK has no free port.
 */
WHARF_API int wharf_ring_pair_create(unsigned int queues, uint16_t ports[2]);

/** Removes a pair. -EBUSY: a device has one of its ports open. -ENOENT: not a pair. */
WHARF_API int wharf_ring_pair_destroy(const uint16_t ports[2]);

#ifdef __cplusplus
}
#endif

#endif
