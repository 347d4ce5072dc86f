/* Option structs: how they grow, and each field's wrong values. */
#include "fixture.h"

#define OPTIONS(kind, ...)                                                                         \
	(&(struct wharf_##kind##_options){.size = sizeof(struct wharf_##kind##_options),           \
					  __VA_ARGS__})
#define KIND(name, ...) OPTIONS(endpoint, .kind = WHARF_KIND_##name, __VA_ARGS__)

SUITE(options);

/* Each opens an object, reads its context, and closes it. */
#define DEFINE_TRY(kind, open, close)                                                              \
	static int try_##kind(const void *options, void **context)                                 \
	{                                                                                          \
		struct wharf_##kind *object = NULL;                                                \
		int result = open;                                                                 \
                                                                                                   \
		CHECK((result == 0) == (object != NULL), "the result and the handle disagree");    \
		if (result == 0 && context != NULL)                                                \
			*context = wharf_##kind##_context(object);                                 \
		OK(close);                                                                         \
		return result;                                                                     \
	}

DEFINE_TRY(device, wharf_device_open("sim,ip=" SERVER_IP, options, &object),
	   wharf_device_close(object))
DEFINE_TRY(loop, wharf_loop_open(server->device, options, &object), wharf_loop_close(object))
DEFINE_TRY(cq, wharf_cq_open(server->loop, options, &object), wharf_cq_close(object))
DEFINE_TRY(endpoint, wharf_endpoint_open(server->loop, server->cq, options, &object),
	   wharf_endpoint_close(object))
DEFINE_TRY(region, wharf_region_register(server->device, blank(8), 8, 0, options, &object),
	   wharf_region_deregister(object))
DEFINE_TRY(lcore, wharf_lcore_start(options, &object), wharf_lcore_stop(object, NULL))

/* How every option struct begins. */
struct head {
	size_t size;
	void *context;
};

static void
check_growth(int (*try)(const void *options, void **context), size_t size)
{
	struct head *older = zeroed(sizeof(*older));
	struct head *newer = zeroed(size + 16);
	void *context = older;

	OK(try(NULL, &context));
	cr_assert_null(context);
	REFUSED(try(older, NULL), EINVAL, "size");

	*older = (struct head){sizeof(*older), older};
	OK(try(older, &context));
	cr_assert_eq(context, older);

	*newer = (struct head){size + 16, newer};
	OK(try(newer, &context));
	cr_assert_eq(context, newer);
	((uint8_t *)newer)[size + 15] = 1;
	REFUSED(try(newer, NULL), EINVAL, "upgrade");
}

Test(options, may_be_absent_older_or_newer)
{
	START(.spare_loops = 1);
	check_growth(try_device, sizeof(struct wharf_device_options));
	check_growth(try_loop, sizeof(struct wharf_loop_options));
	check_growth(try_cq, sizeof(struct wharf_cq_options));
	check_growth(try_endpoint, sizeof(struct wharf_endpoint_options));
	check_growth(try_region, sizeof(struct wharf_region_options));
	check_growth(try_lcore, sizeof(struct wharf_lcore_options));
}

Test(options, results_are_written_as_far_as_their_size)
{
	size_t stats_size = offsetof(struct wharf_loop_stats, retransmits);
	size_t info_size = offsetof(struct wharf_device_info, spec);
	struct wharf_loop_stats *stats = (void *)blank(sizeof(*stats));
	struct wharf_device_info *info = (void *)blank(sizeof(*info));

	START();
	stats->size = 0;
	info->size = 0;
	REFUSED(wharf_loop_read_stats(client->loop, stats), EINVAL, "size");
	REFUSED(wharf_device_query(client->device, info), EINVAL, "size");
	REFUSED(wharf_device_discover(0, info), EINVAL, "size");

	stats->size = stats_size;
	info->size = info_size;
	OK(wharf_loop_read_stats(client->loop, stats));
	OK(wharf_device_query(client->device, info));
	cr_assert(stats->size == stats_size && stats->packets_received == 0);
	cr_assert_str_eq(info->driver, "ethdev");
	UNTOUCHED(&stats->retransmits, sizeof(*stats) - stats_size);
	UNTOUCHED(info->spec, sizeof(*info) - info_size);
}

Test(options, of_a_loop)
{
	struct side *last;

	START(.spare_loops = 1, .server_keys = "udp_ports=7400-7401");
	REFUSED(try_loop(OPTIONS(loop, .flags = 1u << 31), NULL), EINVAL, "flags");
	REFUSED(try_loop(OPTIONS(loop, .peer_timeout_us = 5), NULL), EINVAL, "peer_timeout_us");
	REFUSED(try_loop(OPTIONS(loop, .reserved = 1), NULL), EINVAL, "reserved");
	REFUSED(try_loop(OPTIONS(loop, .listen = ":http"), NULL), EINVAL, "port");
	REFUSED(try_loop(OPTIONS(loop, .listen = "3@" SERVER_IP ":1"), NULL), EINVAL, "id");
	REFUSED(try_loop(OPTIONS(loop, .listen = ":7400"), NULL), EADDRINUSE, "7400");
	REFUSED(try_loop(OPTIONS(loop, .listen = CLIENT_IP ":1"), NULL), EADDRNOTAVAIL, CLIENT_IP);

	last = side_open(server->device, (struct side_options){.loop.listen = ":0"});
	cr_assert_eq(wharf_endpoint_address(last->endpoint).port, 7401);
	cr_assert_eq(side_limits(server).max_loops, 2);
	REFUSED(try_loop(OPTIONS(loop, .listen = ":1"), NULL), EBUSY, "queue");
}

Test(options, udp_ports_run_out)
{
	START(.spare_loops = 1, .server_keys = "udp_ports=7400");
	REFUSED(try_loop(NULL, NULL), EADDRINUSE, "udp_ports");
}

Test(options, of_a_completion_queue)
{
	START();
	REFUSED(try_cq(OPTIONS(cq, .depth = (1 << 22) + 1), NULL), EINVAL, "depth");
	REFUSED(try_cq(OPTIONS(cq, .reserved = 1), NULL), EINVAL, "reserved");
	OK(try_cq(OPTIONS(cq, .depth = 1 << 22), NULL));
	REFUSED(wharf_cq_close(server->cq), EBUSY, "endpoint");
	EXCHANGE(client, server, 8);
}

Test(options, of_an_endpoint)
{
	struct wharf_endpoint *endpoint;

	START(.server.endpoint.id = 3);
	REFUSED(try_endpoint(OPTIONS(endpoint, .id = 3), NULL), EADDRINUSE, "3");
	REFUSED(try_endpoint(OPTIONS(endpoint, .send_depth = (1 << 20) + 1), NULL), EINVAL,
		"send_depth");
	REFUSED(try_endpoint(OPTIONS(endpoint, .receive_depth = (1 << 20) + 1), NULL), EINVAL,
		"receive_depth");
	REFUSED(try_endpoint(OPTIONS(endpoint, .eager_bytes = 16 * MIB + 1), NULL), EINVAL,
		"eager_bytes");
	REFUSED(try_endpoint(OPTIONS(endpoint, .receive_cq = client->cq), NULL), EINVAL, "loop");
	REFUSED(wharf_endpoint_open(server->loop, client->cq, NULL, &endpoint), EINVAL, "loop");
	OK(try_endpoint(OPTIONS(endpoint, .send_depth = 1 << 20, .receive_depth = 1 << 20,
				.eager_bytes = 16 * MIB),
			NULL));
	EXCHANGE(client, server, 8);
}

Test(options, of_each_kind_of_endpoint)
{
	struct wharf_endpoint *endpoint;
	struct wharf_endpoint *foreign;
	struct wharf_endpoint *queue;
	struct wharf_counter *counter;

	START();
	OK(wharf_counter_open(client->loop, NULL, &counter));
	OK(wharf_endpoint_open(server->loop, server->cq, KIND(RECEIVE_QUEUE), &queue));
	OK(wharf_endpoint_open(client->loop, client->cq, KIND(RECEIVE_QUEUE), &foreign));
	const struct {
		const struct wharf_endpoint_options *options;
		const char *words;
	} wrong[] = {
		{OPTIONS(endpoint, .kind = WHARF_KIND_RECEIVE_QUEUE + 1), "kind"},
		{KIND(RELIABLE, .flags = WHARF_ENDPOINT_SOCKETLIKE << 1), "flags"},
		{KIND(RELIABLE, .flags = WHARF_ENDPOINT_SOCKETLIKE), "unreliable"},
		{KIND(RELIABLE, .priority = WHARF_PRIORITY_MAX + 1), "priority"},
		{KIND(RELIABLE, .policy = WHARF_POLICY_ENCRYPTED + 1), "policy"},
		{KIND(RELIABLE, .token = 1), "token"},
		{KIND(CONNECTED, .policy = WHARF_POLICY_PLAIN), "listener"},
		{KIND(RECEIVE_QUEUE, .policy = WHARF_POLICY_PLAIN), "policy"},
		{KIND(RECEIVE_QUEUE, .id = 5), "address"},
		{KIND(RELIABLE, .retry_limit = 1), "WHARF_ENDPOINT_RETRY"},
		{KIND(RELIABLE, .retry_delay_us = 1), "WHARF_ENDPOINT_RETRY"},
		{KIND(UNRELIABLE, .flags = WHARF_ENDPOINT_RETRY), "unreliable"},
		{KIND(RELIABLE, .receive_queue = queue, .flags = WHARF_ENDPOINT_RETRY),
		 "on the queue"},
		{KIND(RELIABLE, .receive_queue = foreign), "loop"},
		{KIND(RELIABLE, .receive_queue = server->endpoint), "receive_queue"},
		{KIND(RECEIVE_QUEUE, .receive_queue = queue), "receive_queue"},
		{KIND(LISTENER, .receive_queue = queue), "receive_queue"},
		{KIND(GROUP, .receive_queue = queue), "receive_queue"},
		{KIND(LISTENER, .receive_depth = (1 << 20) + 1), "receive_depth"},
		{KIND(RELIABLE, .counters[WHARF_COUNTED_SENDS] = counter), "loop"},
	};

	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		REFUSED(try_endpoint(wrong[i].options, NULL), EINVAL, wrong[i].words);
	REFUSED(wharf_endpoint_open(client->loop, client->cq,
				    KIND(RELIABLE, .counters[WHARF_COUNTED_MAX - 1] = counter),
				    &endpoint),
		EINVAL, "counters");

	for (uint32_t kind = 0; kind <= WHARF_KIND_RECEIVE_QUEUE; kind++) {
		const struct wharf_endpoint_options *options = OPTIONS(endpoint, .kind = kind);

		if (kind == WHARF_KIND_LISTENER || kind == WHARF_KIND_GROUP)
			OK(wharf_endpoint_open(server->loop, NULL, options, &endpoint));
		else
			REFUSED(wharf_endpoint_open(server->loop, NULL, options, &endpoint), EINVAL,
				"`cq`");
	}
	/* No refusal left it in use. */
	OK(wharf_endpoint_close(queue));
	OK(wharf_counter_close(counter));
}

Test(options, of_a_region)
{
	struct wharf_region *region;
	uint8_t *memory = blank(8);

	START();
	REFUSED(try_region(OPTIONS(region, .kind = WHARF_MEMORY_HOST + 1), NULL), EINVAL, "kind");
	REFUSED(try_region(OPTIONS(region, .reserved = 1), NULL), EINVAL, "reserved");
	REFUSED(wharf_region_register(server->device, memory, 8, 1u << 31, NULL, &region), EINVAL,
		"access");
	REFUSED(wharf_region_register(server->device, NULL, 8, 0, NULL, &region), EINVAL, "base");
	REFUSED(wharf_region_register(server->device, memory, SIZE_MAX, 0, NULL, &region), EINVAL,
		"length");
}

Test(options, of_an_lcore)
{
	struct wharf_lcore *lcore;

	REFUSED(try_lcore(OPTIONS(lcore, .flags = 1u << 31), NULL), EINVAL, "flags");
	REFUSED(try_lcore(OPTIONS(lcore, .flags = WHARF_LCORE_PIN | WHARF_LCORE_EAL), NULL), EINVAL,
		"WHARF_LCORE_PIN");
	REFUSED(try_lcore(OPTIONS(lcore, .flags = WHARF_LCORE_PIN, .core = 1000), NULL), EINVAL,
		"CPU");
	REFUSED(try_lcore(OPTIONS(lcore, .flags = WHARF_LCORE_PIN, .core = UINT32_MAX), NULL),
		EINVAL, "CPU");
	REFUSED(try_lcore(OPTIONS(lcore, .flags = WHARF_LCORE_EAL, .core = 1), NULL), EINVAL,
		"worker");

	OK(wharf_lcore_start(NULL, &lcore));
	REFUSED(wharf_lcore_stop(lcore, lcore), EINVAL, "heir");
	OK(wharf_lcore_stop(lcore, NULL));
}

Test(options, default_peer_timeout_is_five_seconds)
{
	uint64_t start_us;

	START();
	OK(wharf_peer_insert(client->loop, SERVER_IP ":9", NULL, &client->peer));
	start_us = now_us();
	cr_assert_eq(ENDS(post_send(client, NULL, 0), TIMEOUT).effect, WHARF_EFFECT_NONE);
	cr_assert_geq(now_us() - start_us, 5 * SECOND_US * 9 / 10);
}
