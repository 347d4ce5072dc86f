/* Signed and encrypted channels between processes, and what the cable between them shows. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../security/keys.h"
#include "scene.h"

/* Longer than a greeting, and within one packet. */
#define LENGTH 512

enum outfit {
	PLAIN,
	SIGNED,
	ENCRYPTED,
	WRONG_KEY,
	OUTFITS,
};

/* Filled before any fork, so that a server has them too. */
static char device_keys[OUTFITS][64];

static void
make_keys(void)
{
	static const char *const policies[] = {"plain", "signed", "encrypted", "encrypted"};

	for (enum outfit outfit = PLAIN; outfit < OUTFITS; outfit++)
		snprintf(device_keys[outfit], sizeof(device_keys[outfit]), "policy=%s,key=%s",
			 policies[outfit], keys_file(outfit == WRONG_KEY ? "C" : "A"));
}

TestSuite(protection, .init = make_keys, .fini = scene_finish, .timeout = 180);

static struct party
party_with(enum driver_kind driver, enum outfit outfit)
{
	return (struct party){.driver = driver,
			      .keys = device_keys[outfit],
			      .loop.peer_timeout_us = WHARF_FOREVER};
}

struct sightings {
	unsigned int frames; /* That are large enough for the payload. */
	unsigned int payloads;
	unsigned int tokens;
};

/* Of what arrives at one end of the test's cable. What ethdev sends passes its own end unseen. */
static int
start_capture(enum host host)
{
	struct sockaddr_ll port = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
	const int on = 1;
	int capture;

	host_enter(host);
	port.sll_ifindex = (int)if_nametoindex("eth0");
	capture = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	CHECK(capture >= 0 && port.sll_ifindex != 0 &&
		      setsockopt(capture, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ==
			      0 &&
		      bind(capture, (const void *)&port, sizeof(port)) == 0,
	      "no capture: %m");
	host_enter(CLIENT_HOST);
	return capture;
}

static struct sightings
end_capture(int capture, const uint8_t *payload)
{
	uint64_t deadline = now_us() + PATIENCE_US;
	struct sightings seen = {0};
	uint8_t frame[2048];

	/* A port of ethdev's may be given a frame before the capture is. */
	for (ssize_t length;
	     (length = read(capture, frame, sizeof(frame))) > 0 || seen.frames == 0;) {
		CHECK(now_us() < deadline, "the capture missed the transfer");
		if (length <= 0)
			continue;
		seen.frames += length > LENGTH;
		seen.payloads += memmem(frame, length, payload + LENGTH / 2, 16) != NULL;
		seen.tokens += memmem(frame, length, &server_memory.token, 8) != NULL;
	}
	close(capture);
	return seen;
}

static void
check_capture(enum outfit outfit)
{
	const int captures[] = {start_capture(SERVER_HOST), start_capture(CLIENT_HOST)};
	uint8_t *payload = noise(LENGTH);
	uint8_t *copy = blank(LENGTH);

	SUCCEEDS(post_write(client, payload, LENGTH, server_memory));
	SUCCEEDS(post_read(client, copy, LENGTH, server_memory));
	SAME(copy, payload, LENGTH);
	for (enum host host = SERVER_HOST; host <= CLIENT_HOST; host++) {
		struct sightings seen = end_capture(captures[host], payload);

		CHECK((seen.payloads > 0) == (outfit != ENCRYPTED), "%u payloads", seen.payloads);
		CHECK((seen.tokens > 0) == (outfit == PLAIN && host == SERVER_HOST), "%u tokens",
		      seen.tokens);
	}
}

Test(protection, each_pair_of_drivers_hides_what_its_policy_says)
{
	struct process *process;

	hosts_link();
	process = process_fork(SERVER_HOST);
	EACH_DRIVER(serving) {
		EACH_DRIVER(calling) {
			/* The weaker policies are the controls, and one pair has them. */
			enum outfit least = serving == ETHDEV && calling == UDP ? PLAIN : ENCRYPTED;

			for (enum outfit outfit = least; outfit <= ENCRYPTED; outfit++) {
				SCENE(process, .family = serving == calling ? IPV6 : IPV4,
				      .server = party_with(serving, outfit),
				      .client = party_with(calling, PLAIN));
				check_capture(outfit);
				check_traffic(PULLED_BYTES);
				cr_assert_eq(server_stats(process).dropped_forged, 0);
				cr_assert_eq(side_stats(client).dropped_forged, 0);
			}
		}
	}
}

Test(protection, restarted_server_is_noticed_and_a_wrong_key_is_denied)
{
	struct process *lives[4];

	hosts_link();
	for (size_t i = 0; i < RTE_DIM(lives); i++)
		lives[i] = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		struct scene scene = {.server = party_with(driver, ENCRYPTED),
				      .client = party_with(UDP, ENCRYPTED)};
		struct process *reborn = lives[2 * driver + 1];
		struct job *job;

		scene.server.everywhere = driver == UDP;
		scene_start(lives[2 * driver], scene);
		check_traffic(KIB);
		process_kill(lives[2 * driver]);
		job = ASK(client, NOP);
		scene_open_server(reborn, scene);
		ENDS(job, PEER_RESTARTED);
		check_traffic(KIB);

		scene.client = party_with(UDP, WRONG_KEY);
		scene_open_client(scene);
		cr_assert_eq(ENDS(post_write(client, noise(8), 8, server_memory), DENIED).cause,
			     WHARF_CAUSE_AUTHENTICATION);
		cr_assert_gt(server_stats(reborn).channels_denied, 0);
		cr_assert_eq(server_stats(reborn).channels_opened, 1);
	}
}

Test(protection, loop_on_every_address_talks_to_itself_at_each)
{
	const char *ips[5] = {"127.0.0.1", "127.0.0.9", "::1"};
	struct wharf_device *device;

	hosts_link();
	EACH_FAMILY(family)
		ips[3 + family] = host_ip(CLIENT_HOST, family, KERNEL_NUMBER(CLIENT_HOST));
	OK(wharf_device_open(text("udp,%s", device_keys[ENCRYPTED]), NULL, &device));
	client = side_open(device, (struct side_options){.loop.listen = "[::]:7400"});
	for (size_t i = 0; i < RTE_DIM(ips); i++) {
		client->peer = peer_at(client, ips[i], 7400);
		EXCHANGE(client, client, 4 * KIB);
	}
	cr_assert_eq(side_stats(client).dropped_forged, 0);
}
