/* A queue with no loop on it, so that a test sees each datagram and each complaint. */
#ifndef TEST_UDP_BARE_H
#define TEST_UDP_BARE_H

#include "core/device.h"
#include "fixture.h"

#define BARE_SUITE(name) TestSuite(name, .fini = bares_close, .timeout = 120)

#define AWAIT(condition)                                                                           \
	for (uint64_t deadline = now_us() + PATIENCE_US; !(condition); sched_yield())              \
	CHECK(now_us() < deadline, "never true: %s", #condition)

struct bare {
	struct bare *next;
	struct wharf_device *device;
	struct queue *queue;
	struct wharf_address address; /* That a loop would have. */
	unsigned int complaint_count;
	struct complaint complaint; /* The last. */
};

/* `listen` is NULL for a client. It lasts until the test ends. */
struct bare *bare_open(const char *spec, const char *listen);
void bares_close(void);

struct wharf_address address_of(const char *text);
struct route bare_route(const struct bare *bare, struct wharf_address to);

/* A datagram of noise, which its length and `seed` decide. */
struct rte_mbuf *bare_packet(const struct bare *bare, const struct route *route, uint16_t length,
			     uint64_t seed);
/* Offers them until all are taken. */
void bare_transmit(const struct bare *bare, struct rte_mbuf **packets, uint16_t count);
void bare_send(const struct bare *bare, const struct route *route, uint16_t length, uint64_t seed);

/* The next to arrive must be that one. The caller releases it. */
struct rte_mbuf *bare_take(const struct bare *bare, uint16_t length, uint64_t seed);
void bare_check(const struct rte_mbuf *packet, uint16_t length, uint64_t seed);
void bare_release(const struct bare *bare, struct rte_mbuf *packet);
#define bare_expect(bare, length, seed) bare_release(bare, bare_take(bare, length, seed))

/* Whether a sleeper on its descriptor would wake within that time. */
bool bare_is_ready(const struct bare *bare, int timeout_ms);
/* Receives, and gets nothing, until there has been a complaint. */
struct complaint bare_await_complaint(struct bare *bare);

#endif
