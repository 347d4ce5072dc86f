/*
 * An ethdev device on a ring port, and the test at the other end of the cable, playing every other
 * host. The device's queues have no loops on them, so a test sees each datagram and complaint, and
 * its clock moves only when the test says.
 */
#ifndef TEST_LAN_SEGMENT_H
#define TEST_LAN_SEGMENT_H

#include "core/device.h"
#include "ethdev/ethdev.h"
#include "fixture.h"
#include "frames.h"

#define SEGMENT_SUITE(name) TestSuite(name, .fini = segment_close, .timeout = 120)

/* Runs what follows for IPv4 and then for IPv6, each on a new segment. */
#define IN_EACH_FAMILY(...)                                                                        \
	for (int family = 0; family < 2; family++, segment_close())                                \
		if (dialect.v6 = family, segment_open((struct layout){__VA_ARGS__}), true)

/* The device's defaults, in milliseconds: how long it believes an answer, and waits for one. */
#define REFRESH_MS 2000
#define WAIT_MS	   250

/* The next frame from the device must be that one. */
#define EXPECT(bytes) segment_expect(HERE, (struct frame[]){bytes})
#define SILENCE()     segment_check_silence(HERE)
/* Gives the device a frame on its first queue, and lets it do all that it will. */
#define GIVE(bytes) (segment_put(0, (struct frame[]){bytes}, 0), segment_settle())
/* That must be counted by segment_foreign(), and have no other effect that shows. */
#define FOREIGN(bytes) segment_check_foreign(HERE, (struct frame[]){bytes}, 0)
/* That must reach the berth, whole. It is a datagram of `length` bytes. */
#define DELIVERED(bytes, berth, length)                                                            \
	segment_check_delivered(HERE, (struct frame[]){bytes}, 0, 0, berth, length)

struct layout {
	const char *keys;
	unsigned int queues; /* 1 unless given. */
	unsigned int vacant; /* The last so many get no berth. */
	uint16_t vlan;
	bool no_prefix;
	bool unannounced; /* Leaves the device's announcements for the test to see. */
};

/* A queue, with the UDP port 7400 for the first, 7401 for the second, and so on. */
struct berth {
	struct queue *queue; /* NULL while it is vacant. */
	struct node node;
	bool stalled; /* Nothing polls it. */
	unsigned int complaints;
	unsigned int datagrams;
	/* The last of each. */
	struct complaint complaint;
	struct frame datagram;
	struct wharf_address from;
	struct route back;
	uint64_t stamp;
};

extern struct segment {
	uint16_t ports[2]; /* The device's, and the test's. */
	unsigned int queues;
	struct wharf_device *device;
	struct lan *lan;
	struct rte_mempool *pool; /* Of the frames that the test gives. */
	struct berth berths[STATIONS_MAX];
} segment;

#define BERTH (&segment.berths[0])
#define SELF  (BERTH->node)

void segment_open(struct layout layout);
/* Checks that the device has kept no mbuf. */
void segment_close(void);
void berth_open(struct berth *berth);
void berth_close(struct berth *berth);

/* `flags` are the port's findings, as an mbuf has them. */
void segment_put(uint16_t queue, const struct frame *frame, uint64_t flags);
/* Polls each berth often enough for it to do all that is due. */
void segment_settle(void);
void segment_wait(unsigned int time_ms);
/* Moves the clock, and polls the first berth just once. */
void segment_nap(unsigned int time_ms);
bool segment_take(struct frame *frame);
/* Returns how many frames there were. */
unsigned int segment_drain(void);
void segment_set_link(bool up);
/* The frames that came and were dropped, but for those that were oversized. */
uint64_t segment_foreign(void);
uint64_t segment_dropped(enum drop why);

void segment_expect(const char *where, const struct frame *expected);
void segment_check_silence(const char *where);
void segment_check_foreign(const char *where, const struct frame *frame, uint64_t flags);
void segment_check_delivered(const char *where, const struct frame *frame, uint16_t queue,
			     uint64_t flags, struct berth *berth, uint16_t length);

/* Each sends what datagram() would make. */
void berth_send_by(struct berth *berth, const struct route *route, uint16_t length);
void berth_send(struct berth *berth, struct node to, uint16_t length);
/* Has the berth send to a neighbour that it does not know, who answers. */
void berth_meet(struct berth *berth, struct node neighbour);
/* Its complaints since the last call must be so many, and the last of them that. */
#define COMPLAINED(berth, count, about, cause)                                                     \
	berth_check_complaints(HERE, berth, count, about, WHARF_CAUSE_##cause)
void berth_check_complaints(const char *where, struct berth *berth, unsigned int count,
			    struct node about, enum wharf_cause cause);

#endif
