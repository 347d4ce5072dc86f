/* The sim driver alone, through the driver interface. */
#include <ctype.h>
#include <errno.h>

#include <criterion/criterion.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "common/spec.h"
#include "sim/sim.h"

#define PORT 7400

extern const struct driver wf_sim_driver;

struct end {
	struct link *link;
	struct queue *queue;
};

static struct sim_network *network;
static struct sim_faults *faults;
static const struct sim_stats *stats;
static struct end left, right;
static int dscp = -1;	/* Of what is sent, or -1 for a route that is not marked. */
static bool was_marked; /* The last to be received. */

static int
open_link(const char *text, struct link **link)
{
	struct spec spec;

	cr_assert_eq(wf_spec_parse(text, &spec), 0, "%s", wharf_error());
	return wf_sim_driver.open(&spec, link);
}

static void
open_queue(struct end *end)
{
	struct wharf_address address = end->link->address;

	address.port = PORT;
	cr_assert_eq(end->link->ops->open_queue(end->link, &address, &end->queue), 0);
}

static struct end
open_end(const char *text)
{
	struct end end;

	cr_assert_eq(open_link(text, &end.link), 0, "%s", wharf_error());
	open_queue(&end);
	return end;
}

static void
close_end(const struct end *end)
{
	end->link->ops->close_queue(end->link, end->queue);
	end->link->ops->close(end->link);
}

static void
set_up(void)
{
	cr_assert_eq(wf_sim_create("test", 1, &network), 0);
	faults = wf_sim_faults(network);
	stats = wf_sim_stats(network);
	left = open_end("sim,net=test");
	right = open_end("sim,net=test,mtu=600");
}

static void
tear_down(void)
{
	close_end(&left);
	close_end(&right);
	wf_sim_destroy(network);
}

TestSuite(driver, .init = set_up, .fini = tear_down, .timeout = 60);

/* Sends `length` bytes of `value`. False if the driver pushed back. */
static bool
send_bytes(const struct end *from, const struct end *to, uint8_t value, uint16_t length)
{
	struct queue *queue = from->queue;
	struct rte_mbuf *packet = queue->ops->allocate(queue);
	struct route route;

	if (packet == NULL)
		return false;
	memset(rte_pktmbuf_append(packet, length), value, length);
	queue->ops->route_to(queue, &to->queue->address, &route);
	if (dscp >= 0)
		queue->ops->mark(queue, &route, dscp);
	queue->ops->address(queue, packet, &route);
	if (queue->ops->transmit(queue, &packet, 1) == 1)
		return true;
	queue->ops->release(queue, &packet, 1);
	return false;
}

/* The next datagram's first byte, 0 if it is empty, or -1 if there is none. */
static int
receive_byte(const struct end *end)
{
	struct rte_mbuf *packet;
	int value;

	if (end->queue->ops->receive(end->queue, &packet, 1) == 0)
		return -1;
	value = packet->data_len > 0 ? *rte_pktmbuf_mtod(packet, uint8_t *) : 0;
	was_marked = wf_stamp_of(packet) & STAMP_CONGESTED;
	end->queue->ops->release(end->queue, &packet, 1);
	return value;
}

/* As receive_byte(), letting as much virtual time pass as it takes. */
static int
await_byte(const struct end *end)
{
	int value;

	do
		value = receive_byte(end);
	while (value < 0 && wf_sim_advance(network, wf_sim_next_ns(network)));
	return value;
}

Test(driver, delivers_in_order_after_the_delay)
{
	uint64_t due_ns = wf_sim_now_ns(network) + MILLISECOND;

	faults->delay_ns = MILLISECOND;
	for (int i = 0; i < 200; i++)
		send_bytes(&left, &right, i, 1);
	cr_assert_eq(wf_sim_next_ns(network), due_ns);
	wf_sim_advance(network, due_ns - 1);
	cr_assert_eq(receive_byte(&right), -1);
	wf_sim_advance(network, due_ns);
	for (int i = 0; i < 200; i++)
		cr_assert_eq(receive_byte(&right), i);
	cr_assert_eq(wf_sim_next_ns(network), NEVER);
	cr_assert_eq(right.link->world->now_ns(right.link), due_ns);
}

Test(driver, loses_repeats_and_reorders_as_it_counts)
{
	uint64_t received = 0, overtaken = 0;

	*faults = (struct sim_faults){.loss = 0.2, .duplicate = 0.2, .reorder = 0.2};
	faults->reorder_ns = MILLISECOND;
	for (int i = 0; i < 250; i++)
		send_bytes(&left, &right, i, 1);
	for (int value, last = 0; (value = await_byte(&right)) >= 0; last = value) {
		received++;
		overtaken += value < last;
	}
	cr_assert(stats->lost > 25 && stats->lost < 75);
	cr_assert(stats->duplicated > 20 && stats->duplicated < 60);
	cr_assert_eq(received, 250 - stats->lost + stats->duplicated);
	cr_assert(overtaken > 0 && overtaken <= stats->reordered);
}

Test(driver, corruption_always_changes_something)
{
	faults->corrupt = 1;
	for (int i = 0; i < 100; i++) {
		send_bytes(&left, &right, 0x55, 1);
		cr_assert_neq(receive_byte(&right), 0x55);
	}
	cr_assert_eq(stats->received, 100);
}

Test(driver, bottleneck_spaces_datagrams_and_drops_the_excess)
{
	uint64_t began_ns = wf_sim_now_ns(network);

	*faults = (struct sim_faults){.bytes_per_s = 100000, .queue_packets = 3};
	for (int i = 1; i <= 5; i++)
		send_bytes(&left, &right, i, 100 - DRIVER_IP_OVERHEAD);
	for (int i = 1; i <= 3; i++) {
		cr_assert_eq(await_byte(&right), i);
		cr_assert_eq(wf_sim_now_ns(network), began_ns + i * MILLISECOND);
	}
	cr_assert_eq(await_byte(&right), -1);
	cr_assert_eq(stats->overflowed, 2);
}

/* It takes 1000 ns at 1 Gb/s. */
#define SLOT_BYTES  125
#define SLOT_LENGTH (SLOT_BYTES - SIM_ETHERNET_OVERHEAD - DRIVER_IP_OVERHEAD)
#define GIGABIT	    UINT64_C(1000000000)

Test(driver, link_is_shared_and_its_ring_pushes_back)
{
	struct wharf_address address = left.link->address;
	uint64_t began_ns = wf_sim_now_ns(network);
	struct end twin = left;

	address.port = PORT + 1;
	cr_assert_eq(left.link->ops->open_queue(left.link, &address, &twin.queue), 0);
	wf_sim_wire(left.link, &(struct sim_host){.link_bits_per_s = GIGABIT, .ring_packets = 2});
	cr_assert(send_bytes(&left, &right, 1, SLOT_LENGTH));
	cr_assert(send_bytes(&twin, &right, 2, SLOT_LENGTH));
	cr_assert_not(send_bytes(&left, &right, 3, SLOT_LENGTH));
	cr_assert_eq(await_byte(&right), 1);
	cr_assert(send_bytes(&left, &right, 3, SLOT_LENGTH));
	cr_assert_eq(await_byte(&right), 2);
	cr_assert_eq(await_byte(&right), 3);
	cr_assert_eq(wf_sim_now_ns(network), began_ns + 3 * MICROSECOND);
	left.link->ops->close_queue(left.link, twin.queue);
}

/* The first leaves at once, three more fit, and the fourth finds enough queued to be marked. */
Test(driver, switch_port_marks_drops_and_sorts)
{
	static const struct {
		bool has_priorities;
		int dscps[5];
		const char *order; /* A capital is marked. */
	} cases[] = {
		{false, {0, 0, 0, 0, 46}, "abcD"},
		{false, {0, 0, 0, -1, 0}, "abcd"},
		{true, {0, 0, 0, 0, 46}, "aebcD"},
	};
	struct sim_host host = {.port_bits_per_s = GIGABIT, .mark_bytes = SLOT_BYTES};

	host.buffer_bytes = 3 * host.mark_bytes;
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		uint64_t began_ns = wf_sim_now_ns(network);
		char order[6] = "";

		host.has_priorities = cases[i].has_priorities;
		wf_sim_wire(right.link, &host);
		for (int j = 0; j < 5; j++) {
			dscp = cases[i].dscps[j];
			send_bytes(&left, &right, 'a' + j, SLOT_LENGTH);
		}
		for (int j = 0, value; j < 5 && (value = await_byte(&right)) >= 0; j++)
			order[j] = (char)(was_marked ? toupper(value) : value);
		cr_assert_str_eq(order, cases[i].order);
		cr_assert_eq(wf_sim_now_ns(network), began_ns + strlen(order) * MICROSECOND);
	}
	cr_assert_eq(stats->congested, 2);
}

Test(driver, socket_holds_its_window_and_times_the_wait)
{
	wf_sim_wire(left.link, &(struct sim_host){.port_bits_per_s = GIGABIT,
						  .socket_bytes = SIM_STOCK_SOCKET_BYTES});
	left.link->ops->close_queue(left.link, left.queue);
	open_queue(&left);
	cr_assert_eq(left.queue->window, 92);
	for (int i = 0; i < 93; i++)
		send_bytes(&left, &left, 1, left.queue->max_datagram);
	cr_assert_eq(stats->overflowed, 1);
	while (receive_byte(&left) >= 0)
		continue;

	send_bytes(&right, &left, 2, SLOT_LENGTH);
	wf_sim_advance(network, wf_sim_now_ns(network) + 5 * MICROSECOND);
	cr_assert_eq(receive_byte(&left), 2);
	cr_assert_eq(left.queue->waited_ns, 4 * MICROSECOND);
}

Test(driver, drops_what_is_too_long_for_the_receiver)
{
	send_bytes(&left, &right, 1, 600 - DRIVER_IP_OVERHEAD + 1);
	send_bytes(&left, &right, 2, 600 - DRIVER_IP_OVERHEAD);
	cr_assert_eq(receive_byte(&right), 2);
	cr_assert_eq(stats->oversize, 1);
}

Test(driver, pushes_back)
{
	*faults = (struct sim_faults){.no_mbuf = 1};
	cr_assert_not(send_bytes(&left, &right, 1, 1));
	*faults = (struct sim_faults){.transmit_full = 1};
	cr_assert_not(send_bytes(&left, &right, 1, 1));
	cr_assert_eq(stats->pushed_back, 2);
	cr_assert_eq(stats->sent, 0);
}

Test(driver, cut_is_one_way_until_mended)
{
	cr_assert_eq(wf_sim_cut(network, &left.link->address, NULL), 0);
	send_bytes(&left, &right, 1, 1);
	send_bytes(&right, &left, 2, 1);
	cr_assert_eq(receive_byte(&left), 2);
	wf_sim_mend(network, &left.link->address, NULL);
	send_bytes(&left, &right, 3, 1);
	cr_assert_eq(receive_byte(&right), 3);
}

static bool
drop_1_delay_2_change_3(struct sim_datagram *datagram, void *kept)
{
	if (datagram->bytes[0] == 1) {
		*(struct sim_datagram *)kept = *datagram;
		return false;
	}
	if (datagram->bytes[0] == 2)
		datagram->delay_ns = SECOND;
	else
		datagram->bytes[0] = 33;
	return true;
}

Test(driver, tap_drops_delays_changes_and_injects)
{
	struct sim_datagram kept;

	wf_sim_tap(network, drop_1_delay_2_change_3, &kept);
	for (int i = 1; i <= 3; i++)
		send_bytes(&left, &right, i, 1);
	cr_assert_eq(await_byte(&right), 33);
	cr_assert_eq(await_byte(&right), 2);
	cr_assert_eq(await_byte(&right), -1);
	wf_sim_inject(network, &kept);
	cr_assert_eq(await_byte(&right), 1);
}

Test(driver, datagram_in_flight_reaches_the_next_owner_of_its_port)
{
	faults->delay_ns = MILLISECOND;
	send_bytes(&left, &right, 1, 1);
	right.link->ops->close_queue(right.link, right.queue);
	open_queue(&right);
	cr_assert_eq(await_byte(&right), 1);
}

Test(driver, refuses_what_is_taken_or_wrong)
{
	struct sim_network *twin;
	struct queue *queue;
	struct link *link;

	cr_assert_eq(wf_sim_create("test", 2, &twin), -EEXIST);
	cr_assert_eq(left.link->ops->open_queue(left.link, &left.queue->address, &queue),
		     -EADDRINUSE);
	cr_assert_eq(open_link("sim,net=test,ip=198.18.0.2", &link), -EBUSY);
	cr_assert_eq(open_link("sim,net=test,delay_us=soon", &link), -EINVAL);
	cr_assert_not_null(strstr(wharf_error(), "delay_us"));
}

Test(driver, network_of_a_device_string_is_apart_and_in_real_time)
{
	struct end near, far;
	uint64_t sent_ns;

	cr_assert_eq(wharf_eal_start(NULL), 0, "%s", wharf_error());
	near = open_end("sim,delay_us=2000");
	far = open_end("sim");
	cr_assert_null(near.link->world);
	sent_ns = wf_clock_ns();
	send_bytes(&near, &far, 1, 1);
	while (receive_byte(&far) != 1)
		continue;
	cr_assert_geq(wf_clock_ns() - sent_ns, 2 * MILLISECOND);
	cr_assert_arr_eq(&far.queue->address, &right.queue->address, sizeof(struct wharf_address));
	cr_assert_eq(await_byte(&right), -1);
	close_end(&near);
	close_end(&far);
}
