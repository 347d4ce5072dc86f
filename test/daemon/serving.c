/* A daemon at work: where it listens, what runs it, its limits, and whom it tells. */
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon.h"

#define MEMIF(role) "ethdev,vdev=[net_memif0,role=" role ",socket=%s/memif,socket-abstract=no]"

DAEMON_SUITE(serving);

Test(serving, it_listens_on_loopback_and_prints_only_its_port)
{
	struct program *daemon = SERVE("--log-level warning");
	struct wharf_queue *queue = create(CALL(), "q");
	char line[128];

	EXPECT_TEXT(daemon_address, "127.0.0.1:");
	expect_passage(queue, 100);
	expect_passage(queue, 1 << 20);
	expect_refusal(RUN(1, "$WHARFD --listen %s", daemon_address), "port");
	kill(daemon->pid, SIGINT);
	snprintf(line, sizeof(line), "listening on %s\n", daemon_address);
	cr_assert_str_eq(finish(daemon, 0)->out, line);
	cr_assert_str_empty(daemon->err);
}

Test(serving, it_serves_shared_memory_and_the_network_at_once)
{
	struct program *daemon = SERVE("");
	struct wharf_queue *near = create(CALL(.dev = "shm"), "q");
	struct wharf_queue *far = attach(CALL(), "q");
	char entry[8];
	size_t length;

	expect_passage(near, 100);
	expect_passage(near, 3 << 20);
	OK(wharf_queue_enqueue(far, "across", 7, 0));
	OK(wharf_queue_dequeue(near, entry, sizeof(entry), &length, NULL, 0));
	cr_assert(length == 7 && strcmp(entry, "across") == 0);
	EXPECT_TEXT(stop(daemon)->err, "driver udp with shm,");
}

Test(serving, queues_share_the_memory)
{
	static char entry[400 << 10];
	struct program *daemon = SERVE("--memory 1M");
	struct wharf_queue_client *client = CALL();
	struct wharf_queue *queues[] = {create(client, "a"), create(client, "b"),
					create(client, "c")};

	OK(wharf_queue_enqueue(queues[0], entry, sizeof(entry), 0));
	OK(wharf_queue_enqueue(queues[1], entry, sizeof(entry), 0));
	GIVES(wharf_queue_enqueue(queues[2], entry, sizeof(entry), 0), -EAGAIN);
	OK(wharf_queue_reset(queues[0]));
	OK(wharf_queue_enqueue(queues[2], entry, sizeof(entry), PATIENCE_US));
	stop(daemon);
}

Test(serving, queues_and_clients_are_limited)
{
	struct program *daemon = SERVE("--max-queues 1 --max-clients 1");
	struct wharf_queue_client *client = CALL();

	create(client, "a");
	GIVES(wharf_queue_create(client, "b", NULL), -ENOSPC);
	GIVES(try_attach(CALL(), "a", NULL), -EUSERS);
	EXPECT_TEXT(stop(daemon)->err, "clients: 1 accepted, 1 refused");
}

Test(serving, an_eal_worker_serves_and_eal_sets_the_log_level)
{

	struct program *daemon;
	int cpu = sched_getcpu(); /* For both lcores, so the machine needs only one. */

	write_text("file", "[queue q]\n");
	daemon = SERVE(
		"--lcores 0@%d,5@%d --no-huge -m 64 --no-pci --no-shconf --no-telemetry --log-level wharfd:debug -- --config file --spin",
		cpu, cpu);
	expect_passage(attach(CALL(), "q"), 100000);
	EXPECT_TEXT(stop(daemon)->err, "wharfd: serving on lcore 5\n");
	EXPECT_TEXT(daemon->err, "wharfd: made queue q\n");
}

Test(serving, it_runs_on_a_dpdk_port_and_logs_its_link)
{
	char folder[64];
	char dev[256];
	struct program *daemon;

	cr_assert(getcwd(folder, sizeof(folder)) != NULL);
	snprintf(dev, sizeof(dev), MEMIF("client") ",ip=198.18.0.2", folder);
	daemon = SERVE("--dev " MEMIF("server") " --listen 198.18.0.1", folder);
	cr_assert_str_eq(daemon_address, "198.18.0.1:7400");
	expect_passage(create(CALL(.dev = dev), "q"), 1 << 20);
	await(daemon, "wharfd: port up\n");
	EXPECT_TEXT(stop(daemon)->err, "driver ethdev");
}

static const char *
next_notice(int manager)
{
	static char text[256];
	ssize_t length = recv(manager, text, sizeof(text) - 1, 0);

	cr_assert(length > 0);
	text[length] = '\0';
	return text;
}

Test(serving, systemd_hears_of_readiness_and_of_stopping)
{
	const struct sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "notify"};
	int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct program *daemon;
	const char *notice;

	cr_assert(bind(manager, (const struct sockaddr *)&name, sizeof(name)) == 0);
	write_text("file", "[queue q]\n");
	daemon = start("NOTIFY_SOCKET=$PWD/notify " WHARFD "--config file --drain-timeout 100");
	notice = next_notice(manager);
	cr_assert(sscanf(notice, "READY=1\nSTATUS=Listening on %79s", daemon_address) == 1, "%s",
		  notice);
	expect_passage(attach(CALL(), "q"), 1);
	stop(daemon);
	notice = next_notice(manager);
	EXPECT_TEXT(notice, "STOPPING=1\n");
	EXPECT_TEXT(notice, "EXTEND_TIMEOUT_USEC=130000000");
	close(manager);
}

Test(serving, it_fails_if_nobody_can_learn_its_port)
{
	expect_refusal(RUN(1, WHARFD "--log-level error >/dev/full"), "standard output");
}
