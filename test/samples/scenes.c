#include "scenes.h"

#include <fcntl.h>
#include <unistd.h>

#include <wharf/raw.h>

#include "../protocol/lab.h"
#include "core/circuit/circuit.h"
#include "recording.h"
#include "transport/packet.h"

/* No secret. The frozen recordings were made with it. */
#define KEY_FILE                                                                                   \
	"wharf-key-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f546aac5f\n"

#define FAR_OPEN(...) node_open(&lab.far, (struct wharf_endpoint_options){__VA_ARGS__})
#define MOVED_PORT    7777

const char *scene_path;

const char *
scene_key_file(void)
{
	const char *path = scratch_path("key");
	int file = open(path, O_WRONLY | O_CREAT, 0600);

	CHECK(write(file, KEY_FILE, strlen(KEY_FILE)) > 0 && close(file) == 0, "no key file");
	return path;
}

static void
open_node(struct node *node, const char *device, const char *keys)
{
	char spec[256];

	snprintf(spec, sizeof(spec), "%s%s", device, keys);
	node_start(node, spec,
		   (struct wharf_loop_options){.listen = ":7400",
					       .peer_timeout_us = PEER_TIMEOUT / MICROSECOND});
}

void
scene_look(void)
{
	OK(wharf_device_start_capture(lab.near.device, scene_path, NULL));
}

/* A device that has no traffic keeps the file open meanwhile. */
void
scene_look_away(void)
{
	if (lab.third.device == NULL) {
		open_node(&lab.third, "sim,net=lab,ip=198.18.0.3", "");
		OK(wharf_device_start_capture(lab.third.device, scene_path, NULL));
	}
	OK(wharf_device_stop_capture(lab.near.device));
}

void
scene_open_near(const char *keys)
{
	open_node(&lab.near, NEAR_DEVICE, keys);
	scene_look();
}

uint64_t
scene_aim(uint32_t endpoint)
{
	struct wharf_address address = lab.near.address;
	wharf_peer_t peer;

	address.endpoint = endpoint;
	OK(wharf_peer_insert_address(lab.far.loop, &address, NULL, &peer));
	return peer;
}

void
scene_open_far(const char *keys)
{
	node_close(&lab.far);
	lab_run(ROUND_TRIP);
	open_node(&lab.far, FAR_DEVICE, keys);
	lab.far.peer = scene_aim(0);
}

static uint64_t
await_call(void)
{
	struct wharf_event event = {.size = sizeof(event)};

	lab_run(4 * ROUND_TRIP);
	while (OK(wharf_event_poll(lab.near.loop, &event)) > 0 && event.kind != WHARF_EVENT_CALL)
		;
	cr_assert_eq(event.kind, WHARF_EVENT_CALL);
	return event.call;
}

static void
connect_and_part(void)
{
	struct wharf_endpoint *listener = OPEN(.id = 8, .kind = WHARF_KIND_LISTENER);
	struct wharf_endpoint *caller = FAR_OPEN(.id = 3, .kind = WHARF_KIND_CONNECTED);

	OK(wharf_connect(FAR_OPEN(.id = 2, .kind = WHARF_KIND_CONNECTED), scene_aim(8), "may", 3));
	OK(wharf_reject(listener, await_call(), "no", 2));
	OK(wharf_connect(caller, scene_aim(8), "please", 6));
	OK(wharf_accept(OPEN(.id = 9, .kind = WHARF_KIND_CONNECTED), await_call(), "yes", 3));
	lab_run(4 * ROUND_TRIP);
	OK(wharf_shutdown(caller));
	lab_run(4 * ROUND_TRIP);
}

/* One sender earns credit and goes quiet, and another then wants it. */
static void
recall_credit(void)
{
	struct wharf_endpoint *scarce = OPEN(.id = 4, .hold_messages = 16, .receive_depth = 16);
	wharf_peer_t peer = scene_aim(4);

	for (int sender = 0; sender < 2; sender++) {
		struct wharf_endpoint *endpoint = FAR_OPEN(.id = 20 + sender);

		for (int round = 0; round < 3 + 3 * sender; round++) {
			for (int i = 0; i < 4; i++) {
				POST(scarce, .op = WHARF_OP_RECEIVE, .peer = WHARF_PEER_ANY);
				POST(endpoint, .op = WHARF_OP_SEND, .peer = peer,
				     .flags = WHARF_DEFERRED);
			}
			lab_run(2 * ROUND_TRIP);
		}
	}
}

static void
ping_pong(void)
{
	uint8_t *buffer = blank(8);

	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	for (int i = 0; i < 6; i++) {
		struct node *from = i % 2 == 0 ? &lab.far : &lab.near;
		const ticket *receive = node_receive(i % 2 == 0 ? &lab.near : &lab.far, buffer, 8);

		node_send(from, 8);
		AWAIT(receive, OK);
	}
}

void
scene_endpoints(void)
{
	scene_open_near("");
	scene_open_far("");
	ping_pong();
	OK(wharf_group_add(OPEN(.id = 7, .kind = WHARF_KIND_GROUP), OPEN(.id = 71)));
	AWAIT(POST(lab.far.endpoint, .op = WHARF_OP_RESOLVE, .peer = scene_aim(7)), OK);
	connect_and_part();
	recall_credit();
	for (uint32_t flags = 0; flags <= WHARF_RAW_CHECKSUM; flags++)
		OK(wharf_raw_send(lab.far.loop, lab.far.peer, &(struct iovec){(char[]){"raw"}, 3},
				  1, flags));
	lab_run(ROUND_TRIP);
}

static bool
claim_later_version(struct sim_datagram *datagram, void *context __rte_unused)
{
	struct wire_handshake *greeting = (void *)(datagram->bytes + sizeof(struct wire_header));

	if (datagram->bytes[0] == PACKET_HELLO) {
		greeting->version_least = greeting->version_most = le16(UINT16_MAX);
		wf_packet_seal(datagram->bytes, datagram->length - WIRE_CHECKSUM_SIZE);
	}
	return true;
}

static bool
translate_far(struct sim_datagram *datagram, void *context __rte_unused)
{
	if (memcmp(datagram->from.ip, lab.far.address.ip, sizeof(datagram->from.ip)) == 0)
		datagram->from.port = MOVED_PORT;
	else
		datagram->to.port = lab.far.address.port;
	return true;
}

static bool
drop_large(struct sim_datagram *datagram, void *context __rte_unused)
{
	if (datagram->bytes[0] == PACKET_TOO_LARGE) {
		lab.meddler = NULL;
		scene_look();
	}
	return datagram->length < 1000;
}

void
scene_channels(void)
{
	scene_open_near("");
	scene_open_far("");
	lab.meddler = claim_later_version;
	AWAIT(node_send(&lab.far, 8), INCOMPATIBLE);
	lab.meddler = NULL;

	/* A loss leaves a gap in what is acknowledged. */
	lab_deliver(&lab.far, &lab.near);
	lab_lose(&lab.far, PACKET_FRAMES, 1);
	AWAIT(node_write(&lab.far, 3000, lab.near.region), OK);
	lab.meddler = translate_far;
	lab_deliver(&lab.far, &lab.near);
	lab_run(2 * IDLE_TIMEOUT);

	scene_look_away();
	lab.meddler = drop_large;
	AWAIT(node_write(&lab.far, 1200, lab.near.region), TIMEOUT);
	AWAIT(POST(FAR_OPEN(.priority = 3), .op = WHARF_OP_NOP, .peer = lab.far.peer), OK);
	node_close(&lab.far);
	lab_run(ROUND_TRIP);
}

void
scene_protected(void)
{
	static const char *const policies[] = {"signed", "encrypted"};
	char keys[128];

	snprintf(keys, sizeof(keys), ",key=%s,policy=signed", scene_key_file());
	scene_open_near(keys);
	OPEN(.id = 5, .policy = WHARF_POLICY_SIGNED, .token = SCENE_TOKEN);
	scene_open_far("");
	AWAIT(node_send(&lab.far, 8), DENIED);
	for (size_t i = 0; i < RTE_DIM(policies); i++) {
		snprintf(keys, sizeof(keys), ",key=%s,policy=%s", scene_key_file(), policies[i]);
		scene_open_far(keys);
		lab.far.peer = scene_aim(5);
		OK(wharf_peer_set_token(lab.far.loop, lab.far.peer, SCENE_TOKEN));
		AWAIT(node_write(&lab.far, 24, lab.near.region), OK);
	}
	node_close(&lab.far);
	lab_run(ROUND_TRIP);
}

void
scene_offload(void)
{
	struct wharf_region *direct;

	scene_open_near(",offload=2K");
	scene_open_far(",offload=2K");
	for (int i = 0; i < 2; i++) {
		AWAIT(node_write(&lab.far, REGION_BYTES, lab.near.region), OK);
		AWAIT(node_read(&lab.far, blank(REGION_BYTES), REGION_BYTES, lab.near.region), OK);
	}
	OK(wharf_region_register(
		lab.near.device, blank(1000), 1000, WHARF_ACCESS_READ | WHARF_ACCESS_WRITE,
		&(struct wharf_region_options){.size = sizeof(struct wharf_region_options),
					       .flags = WHARF_REGION_DIRECT},
		&direct));
	for (int i = 0; i < 4; i++) {
		AWAIT(node_write(&lab.far, 8, wharf_region_remote(direct)), OK);
		lab_run(2 * ROUND_TRIP);
	}
	OK(wharf_region_deregister(direct));
	lab_run(2 * ROUND_TRIP);
}

/* Shared memory has no virtual time. */
static void
poll_until(const ticket *request)
{
	for (uint64_t deadline = now_us() + PATIENCE_US; is_pending(request);) {
		struct wharf_completion completion;

		cr_assert_lt(now_us(), deadline);
		if (OK(wharf_cq_poll(lab.near.cq, &completion, 1)) > 0 ||
		    OK(wharf_cq_poll(lab.far.cq, &completion, 1)) > 0)
			*(ticket *)completion.context = completion;
	}
	cr_assert_eq(request->status, WHARF_STATUS_OK);
}

void
scene_lossless(void)
{
	const struct wharf_loop_options options = {
		.listen = ":0", .flags = WHARF_LOOP_MANUAL, .peer_timeout_us = PATIENCE_US};
	struct circuit *circuit;

	node_start(&lab.near, "shm", options);
	node_start(&lab.far, "shm", options);
	scene_look();
	lab.far.peer = scene_aim(0);
	poll_until(node_write(&lab.far, 24, lab.near.region));

	/* A probe, which would otherwise be a second's wait, draws padding. */
	circuit = wf_circuit_find(lab.far.loop, &lab.near.address, 0);
	circuit->channel.probe_due = true;
	wf_circuit_touch(circuit);
	for (int i = 0; i < 10; i++)
		OK(wharf_loop_poll(i % 2 == 0 ? lab.far.loop : lab.near.loop));
	poll_until(node_read(&lab.far, blank(24), 24, lab.near.region));
	/* Nobody would run the peer for which a closing loop waits. */
	wf_loop_try_close(lab.far.loop, true);
	wf_loop_try_close(lab.near.loop, true);
}
