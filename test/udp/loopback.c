/* What the driver does with datagrams, as any user, on loopback. */
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bare.h"
#include "base/address.h"

BARE_SUITE(loopback);

#define LOOPBACK "udp,ip=127.0.0.1,mtu=1500"
#define FULL	 1472

static void
set_option(const struct bare *bare, int level, int name, int value)
{
	cr_assert_eq(setsockopt(bare->queue->descriptor, level, name, &value, sizeof(value)), 0);
}

/* Sends a burst of one length. Returns whether the kernel handed it over in one piece. */
static bool
travels_as_one(const struct bare *from, const struct bare *to)
{
	struct route route = bare_route(from, to->address);
	struct rte_mbuf *packets[DRIVER_BURST];
	ssize_t first;

	for (int i = 0; i < DRIVER_BURST; i++)
		packets[i] = bare_packet(from, &route, FULL, i);
	bare_transmit(from, packets, DRIVER_BURST);
	cr_assert(bare_is_ready(to, PATIENCE_US / MILLISECOND_US));
	first = recv(to->queue->descriptor, NULL, 0, MSG_PEEK | MSG_TRUNC);
	for (int i = 0; i < DRIVER_BURST; i++)
		bare_expect(to, FULL, i);
	return first == FULL * DRIVER_BURST;
}

Test(loopback, a_run_is_one_send_unless_gso_is_off_or_refused)
{
	struct bare *to = bare_open(LOOPBACK, ":0");
	struct bare *from = bare_open(LOOPBACK, NULL);

	cr_assert(travels_as_one(from, to));
	cr_assert_not(travels_as_one(bare_open(LOOPBACK ",gso=0", NULL), to));
	/* The kernel will not segment what it may not checksum. */
	set_option(from, SOL_SOCKET, SO_NO_CHECK, 1);
	cr_assert_not(travels_as_one(from, to));
	cr_assert_eq(from->complaint_count, 0);
	set_option(from, SOL_SOCKET, SO_NO_CHECK, 0);
	while (!travels_as_one(from, to))
		usleep(100 * MILLISECOND_US);
}

Test(loopback, any_mixture_of_lengths_and_routes_arrives_as_it_was_sent)
{
	static const uint16_t lengths[] = {8972, 8972, 8972, 8972, 8971, 700, 700, 1};
	struct bare *from = bare_open("udp,ip=127.0.0.1", NULL);
	struct bare *to[] = {bare_open("udp,ip=127.0.0.1", ":0"), bare_open("udp,iface=lo", ":0")};
	uint64_t chance = 1;

	for (int round = 0; round < 300; round++) {
		uint16_t count = 1 + wf_random(&chance) % DRIVER_BURST;
		struct rte_mbuf *packets[DRIVER_BURST];
		uint16_t length[DRIVER_BURST];
		bool second[DRIVER_BURST];

		for (int i = 0; i < count; i++) {
			struct route route;

			second[i] = wf_random(&chance) % 8 == 0;
			/* Some bursts are more than one send can carry. */
			length[i] = lengths[round % 4 == 0 ? 0 : wf_random(&chance) % 8];
			route = bare_route(from, to[second[i]]->address);
			packets[i] = bare_packet(from, &route, length[i], round + i);
		}
		/* More than a stock receive buffer holds would be lost. */
		for (int at = 0; at < count; at += 12) {
			bare_transmit(from, packets + at, RTE_MIN(count - at, 12));
			for (int i = at; i < RTE_MIN(count, at + 12); i++)
				bare_expect(to[second[i]], length[i], round + i);
		}
	}
}

Test(loopback, what_the_core_keeps_is_not_written_over)
{
	struct bare *to = bare_open(LOOPBACK, ":0");
	struct bare *from = bare_open(LOOPBACK, NULL);
	struct route route = bare_route(from, to->address);
	struct rte_mbuf *kept[100];

	for (size_t i = 0; i < RTE_DIM(kept); i++) {
		bare_send(from, &route, 100, i);
		kept[i] = bare_take(to, 100, i);
		rte_mbuf_refcnt_update(kept[i], 1);
		bare_release(to, kept[i]);
		cr_assert(travels_as_one(from, to));
	}
	for (size_t i = 0; i < RTE_DIM(kept); i++) {
		bare_check(kept[i], 100, i);
		bare_release(to, kept[i]);
	}
}

Test(loopback, empty_and_oversized_datagrams_are_counted_and_dropped)
{
	struct bare *to = bare_open(LOOPBACK, ":0");
	struct bare *from = bare_open("udp,ip=127.0.0.1", NULL);
	struct route route = bare_route(from, to->address);

	bare_send(from, &route, 0, 0);
	bare_send(from, &route, FULL + 1, 0);
	bare_send(from, &route, FULL, 0);
	bare_expect(to, FULL, 0);
	cr_assert(to->queue->dropped[DROP_FOREIGN] == 1 && to->queue->dropped[DROP_OVERSIZED] == 1);
}

/* Each packet alone, which costs the most, and while some are read, whose credit comes late. */
Test(loopback, a_window_fits_in_the_buffer_that_was_granted)
{
	static const struct {
		const char *spec;
		uint32_t least;
	} cases[] = {
		{"udp,ip=127.0.0.1,buffer=212992,mtu=576", 200},
		{"udp,ip=127.0.0.1,buffer=212992,mtu=1500", 128},
		{"udp,ip=127.0.0.1,buffer=212992,mtu=1700", 64},
		{"udp,ip=127.0.0.1,buffer=212992,mtu=9000", 16},
		{"udp,ip=127.0.0.1,buffer=16K,mtu=1500", 8},
		{"udp,ip=127.0.0.1,buffer=512M,mtu=9000", 16},
	};
	struct bare *from = bare_open("udp,ip=127.0.0.1", NULL);

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct bare *to = bare_open(cases[i].spec, ":0");
		struct route route = bare_route(from, to->address);
		uint32_t window = to->queue->window;

		cr_assert_geq(window, cases[i].least, "%s", cases[i].spec);
		for (uint32_t at = 0; at < 3 * window; at++) {
			if (at >= window)
				bare_expect(to, to->queue->max_datagram, at - window);
			if (at < 2 * window)
				bare_send(from, &route, to->queue->max_datagram, at);
		}
	}
}

Test(loopback, a_datagram_says_how_long_it_waited)
{
	struct bare *to = bare_open(LOOPBACK, ":0");
	struct bare *from = bare_open(LOOPBACK, NULL);
	struct route route = bare_route(from, to->address);
	uint64_t sent_at;

	cr_assert(to->queue->times_arrivals);
	/* The kernel takes a moment to begin stamping, after its first socket asks. */
	for (uint64_t deadline = now_us() + PATIENCE_US; to->queue->waited_ns < 19000000;) {
		cr_assert_lt(now_us(), deadline);
		usleep(A_WHILE_US);
		sent_at = now_us();
		bare_send(from, &route, 1, 0);
		usleep(A_WHILE_US);
		bare_expect(to, 1, 0);
		cr_assert_leq(to->queue->waited_ns / 1000, now_us() - sent_at + MILLISECOND_US);
	}
}

/* The kernel reports a refusal by failing whichever call comes next. */
Test(loopback, a_refusal_harms_no_other_packet_and_leaves_the_descriptor_quiet)
{
	struct bare *to = bare_open(LOOPBACK, ":0");
	struct bare *from = bare_open(LOOPBACK, NULL);
	/* While `to` has the port, nobody has it for every address. */
	struct wharf_address nobody = wf_address_from_v4(htonl(0x7f000002), to->address.port);
	const struct route routes[] = {bare_route(from, nobody), bare_route(from, to->address)};

	for (unsigned int pattern = 0; pattern < 32; pattern++) {
		struct rte_mbuf *packets[5];
		unsigned int refusals = RTE_DIM(packets) - __builtin_popcount(pattern);

		from->complaint_count = 0;
		for (size_t i = 0; i < RTE_DIM(packets); i++)
			packets[i] = bare_packet(from, &routes[pattern >> i & 1], 10 + i, i);
		bare_transmit(from, packets, RTE_DIM(packets));
		for (size_t i = 0; i < RTE_DIM(packets); i++) {
			if (pattern >> i & 1)
				bare_expect(to, 10 + i, i);
		}
		AWAIT(from->queue->ops->receive(from->queue, packets, 1) == 0 &&
		      from->complaint_count == refusals);
		cr_assert_not(bare_is_ready(from, 0));
		cr_assert_eq(from->complaint.cause, WHARF_CAUSE_REFUSED);
		cr_assert(wf_address_equal(&from->complaint.to, &nobody));
	}
}

static int
open_loop(struct wharf_device *device, const char *listen, struct wharf_loop **loop)
{
	return wharf_loop_open(device,
			       &(struct wharf_loop_options){
				       .size = sizeof(struct wharf_loop_options), .listen = listen},
			       loop);
}

Test(loopback, advertise_names_the_loops_and_its_port_goes_to_one_listener)
{
	struct bare *host = bare_open(LOOPBACK ",advertise=[2001:db8::1]", ":0");
	struct wharf_address expected = address_of("[2001:db8::1]");
	struct side *sides[3];

	expected.port = host->queue->address.port;
	cr_assert(wf_address_equal(&host->address, &expected));
	host = bare_open(LOOPBACK ",advertise=198.18.0.9:80", NULL);
	for (size_t i = 0; i < RTE_DIM(sides); i++) {
		struct wharf_address address;

		sides[i] = side_open(host->device,
				     (struct side_options){.loop.listen = i == 0 ? NULL : ":0"});
		address = wharf_endpoint_address(sides[i]->endpoint);
		cr_assert_arr_eq(address.ip, address_of("198.18.0.9").ip, sizeof(address.ip));
		cr_assert_eq(address.port == 80, i == 1);
	}
	sides_close_all();
}

Test(loopback, running_out_of_descriptors_names_the_cure_and_leaks_none)
{
	struct bare *first = bare_open(NULL, ":0");
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct rlimit usual;
	int lowest = dup(0);
	int error = -EMFILE;

	close(lowest);
	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest, usual.rlim_max}), 0);
	REFUSED(open_loop(first->device, ":0", &loop), EMFILE, "ulimit -n");
	for (rlim_t limit = lowest; error != 0; limit++) {
		cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, usual.rlim_max}), 0);
		error = wharf_device_open(LOOPBACK, NULL, &device);
		cr_assert(error == 0 || (error == -EMFILE && strstr(wharf_error(), "ulimit -n")),
			  "%s", wharf_error());
	}
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
	OK(wharf_device_close(device));
	cr_assert_eq(dup(0), lowest);
}
