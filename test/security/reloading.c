/* Keys are reloaded by one thread, while others post and loops run on theirs. */
#include <stdio.h>

#include "keys.h"
#include "kinds.h"
#include "traffic.h"

#define ROUNDS 4

SUITE(reloading);

static void
reload(const struct side *side, const char *keys, uint32_t flags)
{
	OK(wharf_device_reload_keys(side->device, keys_file(keys), flags));
	traffic_await(20);
}

/* Its HELLO is signed, and is answered, under the keys that the two sides have now. */
static void
open_another_channel(uint32_t priority)
{
	struct side *sender = BESIDE(client, RELIABLE, .priority = priority);
	uint64_t opened = side_stats(client).channels_encrypted;
	struct job *nop = ASK(sender, NOP);

	/* The threads of the traffic poll for it. */
	for (uint64_t deadline = now_us() + PATIENCE_US; !nop->done; traffic_await(1))
		CHECK(now_us() < deadline, "it never completed");
	SUCCEEDS(nop);
	cr_assert_eq(side_stats(client).channels_encrypted, opened + 1);
}

Test(reloading, fails_no_request)
{
	static const char *const steps[] = {"AB", "B", "BC", "C", "CA", "A"};
	uint32_t priority = 0;
	char keys[64];

	snprintf(keys, sizeof(keys), "policy=encrypted,key=%s", keys_file("A"));
	START(.server_keys = keys, .client_keys = keys);
	traffic_start(2, 1);
	traffic_await(20);
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < RTE_DIM(steps); i++) {
			/* While the first channel's key is still there, revoking ends nothing. */
			uint32_t flags = round == 0 && i == 0 ? WHARF_KEYS_REVOKE : 0;

			reload(round % 2 ? client : server, steps[i], flags);
			if (round < 2)
				open_another_channel(++priority);
			reload(round % 2 ? server : client, steps[i], flags);
		}
	}
	traffic_stop();
	cr_assert_eq(side_stats(client).channels_failed + side_stats(server).channels_failed, 0);
}
