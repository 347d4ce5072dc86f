/* Streams whose pages are lent to the kernel, on loopback. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bare.h"
#include "core/loop.h"
#include "udp/udp.h"

BARE_SUITE(reel);

#define LOOPBACK "udp,ip=127.0.0.1,mtu=1500"
/* More than it takes to earn a reel, and more than a reel holds. */
#define EARNING_BYTES (17 * MIB)
#define LAP_BYTES     (5 * MIB)

struct stream {
	struct bare *from;
	struct bare *to;
	struct route route;
	uint16_t length;
	uint16_t burst;
	uint64_t sent;
	uint64_t heard;
};

static struct stream
stream_to(struct bare *from, struct bare *to)
{
	uint16_t length = from->queue->max_datagram;

	return (struct stream){.from = from,
			       .to = to,
			       .route = bare_route(from, to->address),
			       .length = length,
			       .burst = RUN_BYTES_MAX / length};
}

static struct reel *
reel_of(const struct stream *stream)
{
	return &wf_udp_queue(stream->from->queue)->reel;
}

/* Returns whether its pages were lent. */
static bool
send_burst(struct stream *stream)
{
	struct queue *queue = stream->from->queue;
	uint32_t in_flight = stream->sent - stream->heard;
	struct rte_mbuf *packets[DRIVER_BURST_MAX];
	uint32_t lent = reel_of(stream)->lent;

	for (uint16_t i = 0; i < stream->burst; i++) {
		packets[i] = queue->ops->allocate_for(queue, &stream->route, in_flight);
		bytes_fill(rte_pktmbuf_append(packets[i], stream->length), stream->length,
			   stream->sent++);
		queue->ops->address(queue, packets[i], &stream->route);
	}
	bare_transmit(stream->from, packets, stream->burst);
	return reel_of(stream)->is_open && reel_of(stream)->lent != lent;
}

static void
expect_burst(struct stream *stream)
{
	for (uint16_t i = 0; i < stream->burst; i++)
		bare_expect(stream->to, stream->length, stream->heard++);
}

/* Returns whether the last of them were lent. */
static bool
pour(struct stream *stream, uint64_t bytes)
{
	bool lent = false;

	for (uint64_t end = stream->sent + bytes / stream->length; stream->sent < end;) {
		lent = send_burst(stream);
		expect_burst(stream);
	}
	return lent;
}

Test(reel, a_long_stream_is_lent_and_arrives_as_it_was_sent)
{
	static const char *const specs[] = {LOOPBACK, "udp,ip=::1"};

	for (size_t i = 0; i < RTE_DIM(specs); i++) {
		struct stream stream =
			stream_to(bare_open(specs[i], NULL), bare_open(specs[i], ":0"));

		cr_assert_not(pour(&stream, MIB));
		cr_assert(pour(&stream, EARNING_BYTES + LAP_BYTES), "%s", specs[i]);
	}
}

Test(reel, what_is_in_flight_is_not_written_over)
{
	struct stream stream = stream_to(bare_open(LOOPBACK, NULL), bare_open(LOOPBACK, ":0"));

	pour(&stream, EARNING_BYTES);
	cr_assert(send_burst(&stream));
	while ((stream.sent - stream.heard) * stream.length < LAP_BYTES)
		send_burst(&stream);
	expect_burst(&stream);
}

Test(reel, a_peer_that_is_slow_to_read_sees_nothing_of_another)
{
	struct bare *from = bare_open(LOOPBACK, NULL);
	struct stream slow = stream_to(from, bare_open(LOOPBACK, ":0"));
	struct stream other = stream_to(from, bare_open(LOOPBACK, ":0"));

	pour(&slow, EARNING_BYTES);
	cr_assert(send_burst(&slow));
	cr_assert(pour(&other, EARNING_BYTES + LAP_BYTES));
	expect_burst(&slow);
}

Test(reel, a_run_that_cannot_be_lent_is_copied)
{
	struct stream stream = stream_to(bare_open(LOOPBACK, NULL), bare_open(LOOPBACK, ":0"));
	int no_pipe = open("/dev/null", O_RDWR);
	struct rlimit usual;

	cr_assert(pour(&stream, EARNING_BYTES));
	cr_assert_geq(dup2(no_pipe, reel_of(&stream)->pipe[1]), 0);
	close(no_pipe);
	cr_assert_not(pour(&stream, MIB));

	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){no_pipe, usual.rlim_max}), 0);
	cr_assert_not(pour(&stream, EARNING_BYTES));
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

/* Whether a long message between two loops is lent. */
static bool
is_lent_with(const char *keys)
{
	const size_t length = EARNING_BYTES + LAP_BYTES;
	uint8_t *source = noise(length);
	uint8_t *memory = blank(length);
	struct side *from;
	struct side *to;
	struct bare *host;
	char spec[256];
	bool lent;

	snprintf(spec, sizeof(spec), LOOPBACK "%s%s", keys, *keys ? network_key_file() : "");
	host = bare_open(spec, NULL);
	from = side_open(host->device, (struct side_options){.loop.flags = WHARF_LOOP_MANUAL});
	to = side_open(host->device, (struct side_options){.loop.listen = ":0"});
	side_aim(from, to);
	SUCCEEDS(post_write(from, source, length,
			    side_share(to, memory, length, WHARF_ACCESS_WRITE)));
	SAME(memory, source, length);
	lent = wf_udp_queue(from->loop->queue)->reel.is_open;
	sides_close_all();
	return lent;
}

/* It is encrypted in place, so its pages are in the clear for a moment. */
Test(reel, an_encrypted_stream_is_never_lent)
{
	cr_assert(is_lent_with(""));
	cr_assert_not(is_lent_with(",policy=encrypted,key="));
}
