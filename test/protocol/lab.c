#include "lab.h"

#include "base/address.h"
#include "core/loop.h"

#define LOG_MAX 1024

struct lab lab;

static struct sim_datagram entries[LOG_MAX];

static struct doom {
	const struct node *from;
	uint8_t type;
	unsigned int skip;
} doom;

static bool
matches(const struct sim_datagram *datagram, const struct node *from, uint8_t type)
{
	return wf_address_equal(&datagram->from, &from->address) &&
	       (type == ANY_PACKET || datagram->bytes[0] == type);
}

static bool
tap(struct sim_datagram *datagram, void *context)
{
	memcpy(&entries[lab.logged++ % LOG_MAX], datagram,
	       offsetof(struct sim_datagram, bytes) + datagram->length);
	if (doom.from != NULL && matches(datagram, doom.from, doom.type) && doom.skip-- == 0) {
		doom.from = NULL;
		return false;
	}
	return lab.meddler == NULL || lab.meddler(datagram, context);
}

struct wharf_endpoint *
node_open(const struct node *node, struct wharf_endpoint_options options)
{
	struct wharf_endpoint *endpoint;

	options.size = sizeof(options);
	options.eager_bytes = EAGER_BYTES;
	OK(wharf_endpoint_open(node->loop, node->cq, &options, &endpoint));
	return endpoint;
}

void
node_open_endpoint(struct node *node)
{
	node->endpoint = node_open(node, (struct wharf_endpoint_options){0});
}

void
node_start(struct node *node, const char *device, struct wharf_loop_options options)
{
	struct wharf_region *region;

	options.size = sizeof(options);
	OK(wharf_device_open(device, NULL, &node->device));
	OK(wharf_loop_open(node->device, &options, &node->loop));
	OK(wharf_cq_open(node->loop, NULL, &node->cq));
	node_open_endpoint(node);
	node->address = wharf_endpoint_address(node->endpoint);
	node->memory = blank(3 * REGION_BYTES) + REGION_BYTES;
	OK(wharf_region_register(node->device, node->memory, REGION_BYTES,
				 WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC, NULL,
				 &region));
	node->region = wharf_region_remote(region);
}

static void
open_node(struct node *node, const char *device, uint64_t idle_us)
{
	node_start(node, device,
		   (struct wharf_loop_options){.listen = ":7400",
					       .peer_timeout_us = PEER_TIMEOUT / MICROSECOND,
					       .idle_timeout_us = idle_us});
}

void
lab_open(void)
{
	lab_open_hasty(0, 0);
}

void
lab_open_empty(void)
{
	uint8_t *story = zeroed(REGION_BYTES);

	bytes_fill(story, REGION_BYTES, 0);
	lab = (struct lab){.story = story};
	OK(wf_sim_create("lab", 1, &lab.network));
	wf_sim_faults(lab.network)->delay_ns = ONE_WAY;
	wf_sim_tap(lab.network, tap, NULL);
}

void
lab_open_hasty(uint64_t near_idle_us, uint64_t far_idle_us)
{
	lab_open_empty();
	open_node(&lab.near, "sim,net=lab,ip=198.18.0.1", near_idle_us);
	open_node(&lab.far, "sim,net=lab,ip=198.18.0.2", far_idle_us);
	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	OK(wharf_peer_insert_address(lab.far.loop, &lab.near.address, NULL, &lab.far.peer));
}

void
node_close(struct node *node)
{
	if (node->device == NULL)
		return;
	OK(wharf_device_close(node->device));
	UNTOUCHED(node->memory - REGION_BYTES, REGION_BYTES);
	UNTOUCHED(node->memory + REGION_BYTES, REGION_BYTES);
	*node = (struct node){.address = node->address};
}

void
lab_close(void)
{
	CHECK(doom.from == NULL, "the packet that was to be lost was never sent");
	node_close(&lab.near);
	node_close(&lab.far);
	node_close(&lab.third);
	CHECK(wf_sim_stats(lab.network)->leaked == 0, "a loop leaked mbufs");
	wf_sim_destroy(lab.network);
	bytes_free_all();
}

uint64_t
lab_now(void)
{
	return wf_sim_now_ns(lab.network);
}

/* Runs it until it is idle, and returns its deadline. */
static uint64_t
settle(struct node *node)
{
	struct wharf_completion completion;

	if (node->stopped || node->loop == NULL)
		return NEVER;
	while (OK(wharf_loop_poll(node->loop)) > 0)
		;
	while (OK(wharf_cq_poll(node->cq, &completion, 1)) > 0) {
		if (completion.op >= WHARF_OP_WRITTEN ||
		    (completion.flags & WHARF_COMPLETION_MORE)) {
			node->unasked[completion.op]++;
			node->last_unasked = completion;
			continue;
		}
		CHECK(is_pending(completion.context), "a request completed twice");
		*(ticket *)completion.context = completion;
	}
	return wf_loop_deadline(node->loop);
}

static void
run_until(uint64_t end, const ticket *request)
{
	for (;;) {
		uint64_t next = settle(&lab.near);

		next = RTE_MIN(next, settle(&lab.far));
		next = RTE_MIN(next, settle(&lab.third));
		next = RTE_MIN(next, wf_sim_next_ns(lab.network));
		if (lab_now() >= end || (request != NULL && !is_pending(request)))
			return;
		/* A datagram that waits for a stopped node is always due. */
		if (next <= lab_now())
			next = lab_now() + MICROSECOND;
		wf_sim_advance(lab.network, RTE_MIN(next, end));
	}
}

void
lab_run(uint64_t ns)
{
	run_until(lab_now() + ns, NULL);
}

void
lab_await(const char *where, const ticket *request, enum wharf_status status)
{
	run_until(lab_now() + 2 * PEER_TIMEOUT, request);
	cr_assert(!is_pending(request), "%s: it never completed", where);
	cr_assert_eq(request->status, status, "%s: %s", where, wharf_completion_describe(request));
}

ticket *
lab_post(struct wharf_endpoint *endpoint, struct wharf_request request)
{
	request.context = zeroed(sizeof(ticket));
	OK(wharf_post(endpoint, &request, 1));
	return request.context;
}

struct wharf_event
lab_event(const char *where, enum wharf_event_kind kind, enum wharf_status status)
{
	struct wharf_event event = {.size = sizeof(event)};

	OK(wharf_event_poll(lab.near.loop, &event));
	cr_assert(event.kind == kind && event.status == status,
		  "%s: the event is \"%s\", with \"%s\"", where, wharf_event_name(event.kind),
		  wharf_status_name(event.status));
	return event;
}

void
lab_forget(void)
{
	lab.logged = 0;
}

const struct sim_datagram *
lab_entry(unsigned int index)
{
	CHECK(lab.logged <= LOG_MAX, "the log has overflowed: call lab_forget() sooner");
	return &entries[index];
}

unsigned int
lab_count(const struct node *from, uint8_t type)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < lab.logged; i++)
		count += matches(lab_entry(i), from, type);
	return count;
}

const struct sim_datagram *
lab_last(const struct node *from, uint8_t type)
{
	for (unsigned int i = lab.logged; i-- > 0;) {
		if (matches(lab_entry(i), from, type))
			return lab_entry(i);
	}
	check_fail(HERE, "no packet of type %#x was sent", type);
}

void
lab_lose(const struct node *from, uint8_t type, unsigned int skip)
{
	doom = (struct doom){from, type, skip};
}

void
lab_complain(struct wharf_address to, enum wharf_cause cause, uint32_t max_datagram)
{
	wf_sim_complain(lab.network, &lab.near.address,
			&(struct complaint){to, cause, max_datagram}, 0);
	lab_run(0);
}

void
lab_deliver(struct node *from, struct node *to)
{
	const size_t length = 100;
	uint8_t *buffer = blank(length);
	const ticket *receive = node_receive(to, buffer, length);

	AWAIT(node_send(from, length), OK);
	AWAIT(receive, OK);
	SAME(buffer, lab.story, length);
}

struct wharf_loop_stats
node_stats(const struct node *node)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	OK(wharf_loop_read_stats(node->loop, &stats));
	return stats;
}

static ticket *
post(const struct node *node, enum wharf_op op, const void *buffer, size_t length,
     struct wharf_remote remote)
{
	return POST(node->endpoint, .op = op,
		    .peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : node->peer,
		    .buffer = (void *)buffer, .length = length, .remote = remote);
}

ticket *
node_send(const struct node *node, size_t length)
{
	return post(node, WHARF_OP_SEND, lab.story, length, (struct wharf_remote){0});
}

ticket *
node_write(const struct node *node, size_t length, struct wharf_remote to)
{
	return post(node, WHARF_OP_WRITE, lab.story, length, to);
}

ticket *
node_receive(const struct node *node, void *buffer, size_t length)
{
	return post(node, WHARF_OP_RECEIVE, buffer, length, (struct wharf_remote){0});
}

ticket *
node_read(const struct node *node, void *buffer, size_t length, struct wharf_remote from)
{
	return post(node, WHARF_OP_READ, buffer, length, from);
}
