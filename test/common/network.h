/*
 * The link under a test: two ends, wired to each other and to nothing else.
 * The environment chooses it, so one program covers every driver:
 *
 *   TEST_LINK    ring (the default), memif, af_packet, udp, shm or sim; or, in `./run vm`, verbs
 *                or one of its NICs: virtio, e1000e or vmxnet3
 *   TEST_KEYS    more device keys for both ends, such as offload=4K
 *   TEST_DAMAGE  device keys for the client's end, such as loss=1%,seed=1
 *   TEST_POLICY  signed or encrypted, for each end whose own keys have no policy=
 */
#ifndef TEST_NETWORK_H
#define TEST_NETWORK_H

#include <wharf/wharf.h>

#include "check.h"

/* Set aside for benchmarks, and never routed. udp's are on loopback: see network_server(). */
#define SERVER_IP "198.18.0.1"
#define CLIENT_IP "198.18.0.2"

enum end {
	SERVER_END,
	CLIENT_END,
};

/* The ring link's two DPDK ports, by end. */
extern uint16_t network_ring_ports[2];

bool network_is(const char *link);
bool network_is_damaged(void);
bool network_is_protected(void);

/* The path of a key file, which is the same for the rest of this process and its children. */
const char *network_key_file(void);

/* Ends that are `apart` are for two processes: af_packet gives each a namespace of its own. */
void network_create(unsigned int queues, bool apart);
void network_destroy(void);

/* An address at the server's end, as text that lasts until the next call. */
const char *network_server(uint32_t endpoint, uint16_t port);

/* Opens an end, the server's first, with more device `keys` unless they are NULL. */
int network_open(enum end end, const char *keys, struct wharf_device **device);

#endif
