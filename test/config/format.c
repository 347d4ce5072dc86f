/* The file is a stored format. What each release's copy in kept/ gives must never change. */
#include <limits.h>

#include <wharf/config.h>
#include <wharf/queue.h>

#include "config/config.h"
#include "program.h"

SUITE(format);

static char folder[PATH_MAX];

static struct config
read_kept(const char *name, bool is_daemon)
{
	struct config config = {.is_daemon = is_daemon, .preview = wharf_device_preview};
	struct mistake mistake = {0};
	char path[2 * PATH_MAX];

	snprintf(folder, sizeof(folder), "%s/test/config/kept/", getenv("SOURCE"));
	snprintf(path, sizeof(path), "%s%s", folder, name);
	cr_assert_eq(wf_config_read(&config, path, &mistake), 0, "%s", mistake.text);
	return config;
}

static void
expect_beside(const char *path, const char *name)
{
	cr_assert(strncmp(path, folder, strlen(folder)) == 0, "%s", path);
	cr_assert_str_eq(path + strlen(folder), name);
}

Test(format, release_1_0_for_everyone)
{
	struct config config = read_kept("1.0.conf", false);

	cr_assert_str_eq(config.dev, "udp,ip=127.0.0.1,shm=auto,mtu=1400");
	expect_beside(config.key, "keys/Cluster.key");
	cr_assert_eq(config.policy, WHARF_POLICY_SIGNED);
	cr_assert_str_eq(config.token_file, "/etc/wharf/a #1.token");
	cr_assert_str_eq(config.eal, "--no-huge --no-pci --vdev net_null0,size=64");
	cr_assert(config.peer_timeout_us == 1500000 && config.idle_timeout_us == WHARF_FOREVER);
	cr_assert(config.max_channels == 2048 && config.max_host_channels == 100);
	cr_assert(config.max_flows == 1048576 && config.state_bytes == 3221225472);
	cr_assert_eq(config.park_bytes, 50331648);
	expect_beside(config.capture, "run-%p.pcapng");
	cr_assert(config.capture_limit_bytes == 10485760 && config.capture_snap_bytes == 128);
	cr_assert_not(wf_config_publishes(&config));
	cr_assert_null(config.listen);
	wf_config_free(&config);
}

Test(format, release_1_0_for_the_daemon)
{
	struct config config = read_kept("1.0.conf", true);
	const struct config_queue *queue = config.queues;

	cr_assert(config.dev == NULL && config.key == NULL && config.max_channels == 2048);
	cr_assert(config.peer_timeout_us == 120000000 && config.idle_timeout_us == 3600000000);
	cr_assert_str_eq(config.listen, "[::1]:7401");
	cr_assert(config.memory_bytes == 1099511627776 && config.drain_timeout_us == 250000);
	cr_assert(config.max_queues == 10 && config.max_clients == 20);
	cr_assert(config.fixed && config.spin);
	cr_assert_str_eq(wf_log_level_name(config.log_level), "debug");
	cr_assert_eq(config.queue_count, 3);

	cr_assert_str_eq(queue->name, "Empty");
	cr_assert(queue->depth == 0 && queue->bytes == 0 && queue->expiry_us == 0);
	cr_assert_str_eq(queue->token_file, "/etc/wharf/a #1.token");
	queue = queue->next;
	cr_assert_str_eq(queue->name, "two words");
	cr_assert(queue->depth == 16 && queue->bytes == 536870912 && queue->expiry_us == 1500);
	cr_assert(queue->mode == WHARF_QUEUE_MODE_OVERWRITE && queue->token_file == NULL);
	cr_assert_eq(queue->policy, WHARF_POLICY_ENCRYPTED);
	queue = queue->next;
	cr_assert_str_eq(queue->name, "a] #caf\u00e9");
	cr_assert(queue->mode == WHARF_QUEUE_MODE_WAIT && queue->expiry_us == 30000000);
	expect_beside(queue->token_file, "own#1.token");
	cr_assert_eq(queue->policy, WHARF_POLICY_PLAIN);
	wf_config_free(&config);
}
