/* What a capture holds, on the link that the environment names. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/address.h"
#include "base/key_file.h"
#include "core/circuit/circuit.h"
#include "stage.h"

#define ROUNDS 100

CAPTURE_SUITE(traffic);

static uint64_t
time_of_day_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* A loop expects replies only once they have come within microseconds, which no test can promise.
 */
static void
seem_prompt(const struct side *side, const struct side *peer)
{
	const struct wharf_address address = wharf_loop_address(peer->loop);

	wf_circuit_find(side->loop, &address, 0)->channel.replying = true;
}

/* A ping-pong takes the express paths if nothing else is owed, and a long write the bulk one. */
static void
talk(void)
{
	const size_t length = 20 * KIB;
	uint8_t *message = noise(32);
	uint8_t *buffer = blank(32);

	side_aim(server, client);
	EXCHANGE(client, server, 32);
	EXCHANGE(server, client, 32);
	for (int i = 0; i < ROUNDS; i++) {
		struct side *from = i % 2 == 0 ? client : server;
		struct side *to = i % 2 == 0 ? server : client;
		const struct job *receive = post_receive(to, buffer, 32);

		if (to->lcore == NULL)
			seem_prompt(to, from);
		post_send(from, message, 32);
		for (int polls = 0; polls < 10 && !receive->done; polls++)
			jobs_collect(to->cq);
		EVENTUALLY(receive->done);
	}
	SUCCEEDS(post_write(client, noise(length), length,
			    side_share(server, blank(length), length, READ_WRITE)));
}

static uint32_t
count_holding(const struct recording *recording, const void *bytes, size_t length)
{
	uint32_t count = 0;

	for (const struct recorded *packet = recording->packets;
	     packet < recording->packets + recording->count; packet++)
		count += memmem(packet->bytes, packet->kept, bytes, length) != NULL;
	return count;
}

/* Its counts at some instant between the two. */
static void
check_counts(const struct recorded_loop *loop, struct wharf_loop_stats least,
	     struct wharf_loop_stats most)
{
	cr_assert(loop->packets[0] >= least.packets_received &&
			  loop->packets[1] >= least.packets_sent &&
			  loop->bytes[0] >= least.bytes_received &&
			  loop->bytes[1] >= least.bytes_sent,
		  "%s lacks packets", loop->name);
	cr_assert(loop->packets[0] <= most.packets_received &&
			  loop->packets[1] <= most.packets_sent,
		  "%s has too many packets", loop->name);
	cr_assert(loop->has_statistics && loop->missed == 0);
	cr_assert_eq(loop->seen, loop->packets[0] + loop->packets[1]);
}

Test(traffic, two_devices_record_every_packet_in_one_file)
{
	const char *keys = TEXT("capture=%s", scratch_path("both-%p-%%"));
	const char *path = scratch_path(TEXT("both-%d-%%", getpid()));
	const uint64_t began_ns = time_of_day_ns();
	struct wharf_loop_stats before[2];
	struct wharf_address addresses[2];
	struct side *sides[2];
	struct recording *recording;
	struct stat status;

	umask(0);
	START(.server_keys = keys, .client_keys = keys, .server.loop.flags = WHARF_LOOP_MANUAL,
	      .client.loop.flags = WHARF_LOOP_MANUAL);
	talk();
	sides[0] = server;
	sides[1] = client;
	for (int i = 0; i < 2; i++) {
		addresses[i] = wharf_loop_address(sides[i]->loop);
		before[i] = side_stats(sides[i]);
		OK(wharf_device_stop_capture(sides[i]->device));
	}
	recording = recording_read(path);
	cr_assert(recording->loop_count == 2 && !recording->is_cut);
	for (int i = 0; i < 2; i++) {
		check_counts(&recording->loops[i], before[i], side_stats(sides[i]));
		cr_assert(strstr(recording->loops[i].name, TEXT(":%u", addresses[i].port)));
	}
	for (const struct recorded *packet = recording->packets;
	     packet < recording->packets + recording->count; packet++) {
		cr_assert(wf_address_equal(&packet->from,
					   &addresses[packet->loop ^ !packet->outbound]));
		cr_assert(
			wf_address_equal(&packet->to, &addresses[packet->loop ^ packet->outbound]));
		cr_assert(packet->time_ns >= began_ns && packet->time_ns <= time_of_day_ns());
		cr_assert(packet->kept == packet->length && packet->piped == network_is("shm"));
	}
	cr_assert(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
}

Test(traffic, running_device_records_only_between_start_and_stop)
{
	const char *path = scratch_path("some");
	uint8_t *messages[] = {noise(100), noise(100), noise(100)};
	struct recording *recording;

	START(.spare_loops = 1);
	OK(wharf_device_stop_capture(client->device));
	SUCCEEDS(post_send(client, messages[0], 100));
	OK(wharf_device_start_capture(client->device, path, NULL));
	REFUSED(CAPTURE(client, path), EALREADY, "stop that first");
	SUCCEEDS(post_send(client, messages[1], 100));
	side_close(side_open(client->device, (struct side_options){0}));
	OK(wharf_device_stop_capture(client->device));
	SUCCEEDS(post_send(client, messages[2], 100));

	recording = recording_read(path);
	for (size_t i = 0; i < RTE_DIM(messages); i++)
		cr_assert_eq(count_holding(recording, messages[i], 100) > 0, i == 1);
	cr_assert(recording->loop_count == 2 && recording->loops[1].has_statistics);
}

Test(traffic, snap_length_keeps_the_start_and_the_true_length)
{
	const char *path = scratch_path("short");
	struct recording *recording;
	uint32_t longest = 0;

	START(.client_keys = TEXT("capture=%s,capture_snap=33", path));
	EXCHANGE(client, server, 500);
	OK(wharf_device_stop_capture(client->device));
	recording = recording_read(path);
	for (uint32_t i = 0; i < recording->count; i++) {
		cr_assert_eq(recording->packets[i].kept,
			     RTE_MIN(recording->packets[i].length, 33u));
		longest = RTE_MAX(longest, recording->packets[i].length);
	}
	cr_assert_gt(longest, 500);
}

Test(traffic, encrypted_channel_leaves_neither_key_nor_payload)
{
	const char *path = scratch_path("sealed");
	const char *keys = TEXT("key=%s,capture=%s", network_key_file(), path);
	uint8_t *message = noise(100);
	struct key_file file;
	const char *bytes;
	size_t size;

	START(.server_keys = keys, .client_keys = keys);
	SUCCEEDS(post_send(client, message, 100));
	OK(wharf_device_stop_capture(client->device));
	OK(wf_key_file_read(network_key_file(), &file));
	bytes = read_file(path, &size);
	cr_assert_geq(recording_of(bytes, size)->count, 10);
	cr_assert_null(memmem(bytes, size, message, 16));
	cr_assert_null(memmem(bytes, size, file.keys[0], 8));
}

/* Its socket has no address of its own, and the host chooses one for each packet. */
Test(traffic, client_of_any_address_is_the_same_both_ways)
{
	const char *path = scratch_path("any");
	struct wharf_device *devices[2];
	struct recording *recording;

	START();
	OK(wharf_device_open("udp,ip=127.0.0.1", NULL, &devices[0]));
	OK(wharf_device_open(TEXT("udp,capture=%s", path), NULL, &devices[1]));
	server = side_open(devices[0], (struct side_options){.loop.listen = ":0"});
	client = side_open(devices[1], (struct side_options){0});
	side_aim(client, server);
	EXCHANGE(client, server, 8);
	sides_close_all();
	OK(wharf_device_close(devices[0]));
	OK(wharf_device_close(devices[1]));
	recording = recording_read(path);
	cr_assert_geq(recording->count, 6);
	for (const struct recorded *packet = recording->packets;
	     packet < recording->packets + recording->count; packet++) {
		cr_assert(wf_address_is_loopback(&packet->from) &&
			  wf_address_is_loopback(&packet->to));
		SAME(packet->outbound ? &packet->from : &packet->to, &recording->packets[0].from,
		     sizeof(packet->to));
	}
}
