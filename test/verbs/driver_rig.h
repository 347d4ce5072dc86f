/* Bare queues on the VM's two devices. The tests change its links, so they run one at a time. */
#ifndef TEST_VERBS_DRIVER_RIG_H
#define TEST_VERBS_DRIVER_RIG_H

#include "../udp/bare.h"
#include "namespace.h"
#include "verbs/verbs.h"
#include "vm.h"

#define RIG_SUITE(name) TestSuite(name, .init = vm_prepare, .fini = bares_close, .timeout = 120)

#define NEAR "verbs,name=rxe0"
#define FAR  "verbs,name=rxe1"

/* The largest datagram at an RDMA MTU of 4096. */
#define FULL 4072

/* As bare_open(), on any port, with more keys. */
struct bare *rig_open(const char *device, const char *keys);
/* Closes its queue, and opens another at the same address. */
void rig_restart(struct bare *bare);
struct verbs_queue *rig_queue(const struct bare *bare);
/* A marked route, as a channel has. */
struct route rig_route(const struct bare *from, struct wharf_address to);

/* Lets a queue take its news. No datagram may come. */
void rig_turn(const struct bare *bare);
/* Turns the sender until `to` has a datagram. The caller releases it. */
struct rte_mbuf *rig_take(const struct bare *from, const struct bare *to);
/* Sends one datagram, once, and sees it arrive. */
void rig_deliver(const struct bare *from, const struct bare *to);
/* Arms a queue that has no work, and sees that its descriptor is quiet. */
void rig_settle(const struct bare *bare);

void rig_limit_locking(size_t bytes);

#endif
