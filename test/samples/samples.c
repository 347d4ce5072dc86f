/* The wire format has not changed, by the word of the library and, apart from that, of tshark. */
#include <unistd.h>

#include "../protocol/lab.h"
#include "notes.h"
#include "scenes.h"
#include "transport/packet.h"

static void
tear_down(void)
{
	lab_close();
	scratch_remove();
}

TestSuite(frozen, .init = lab_open_empty, .fini = tear_down, .timeout = 180);
TestSuite(fresh, .init = lab_open_empty, .fini = tear_down, .timeout = 180);

static void
check_same(const char *who, const char *said, const char *expected)
{
	for (size_t length; *said != '\0' || *expected != '\0';
	     said += length, expected += length) {
		length = strcspn(expected, "\n") + 1;
		cr_assert(strncmp(said, expected, length) == 0, "%s reads\n%.*s\nin place of\n%.*s",
			  who, (int)strcspn(said, "\n"), said, (int)length - 1, expected);
	}
}

static void
record_if_asked(const char *path, const char *bytes, size_t size)
{
	FILE *file = getenv("SAMPLES_RECORD") == NULL ? NULL : fopen(path, "wx");

	cr_assert(file == NULL || (fwrite(bytes, 1, size, file) == size && fclose(file) == 0));
}

/* `posted` is what the scene's own arguments must have become, as runs of fields. */
static void
check_fresh(const char *recording, const char *meaning, void (*scene)(void),
	    const char *const *posted)
{
	const char *notes;
	const char *decoded;
	const char *bytes;
	size_t size;

	scene_path = scratch_path("fresh.pcapng");
	scene();
	OK(wharf_device_stop_capture(lab.near.device));
	notes = library_reads(scene_path);
	bytes = read_file(scene_path, &size);
	record_if_asked(recording, bytes, size);
	record_if_asked(meaning, notes, strlen(notes));
	decoded = tshark_reads(scene_path);
	check_same("tshark", decoded, notes_shared(notes));
	for (; *posted != NULL; posted++)
		cr_assert(strstr(decoded, *posted) != NULL, "tshark does not find: %s", *posted);
}

#define SCENE(name, ...)                                                                           \
	Test(frozen, name##_by_the_library)                                                        \
	{                                                                                          \
		check_same("the library", library_reads(FROZEN #name ".pcapng"),                   \
			   read_file(FROZEN #name ".txt", NULL));                                  \
	}                                                                                          \
	Test(frozen, name##_by_tshark)                                                             \
	{                                                                                          \
		check_same("tshark", tshark_reads(FROZEN #name ".pcapng"),                         \
			   notes_shared(read_file(FROZEN #name ".txt", NULL)));                    \
	}                                                                                          \
	Test(fresh, name)                                                                          \
	{                                                                                          \
		check_fresh(FROZEN #name ".pcapng", FROZEN #name ".txt", scene_##name,             \
			    (const char *[]){__VA_ARGS__, NULL});                                  \
	}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): some runs are longer than a line. */
SCENE(operations, "options.ordered tag=0x7a67a6 immediate=0x1a1a1a", "options.offer length=2100",
      "options.tag tag=0x70ce70ce70ce", "destination=6",
      "key=0x6b6579 token=0 place=64 notify.key=0x6b6579 notify.token=0 notify.place=8 "
      "notify.value=0x707070",
      "ranges=2", "place=300 range_length=20", "piece=4 stride=16",
      "atomic.operation=COMPARE_SWAP atomic.type=UINT32 atomic.arrays=2 atomic.fetch=1 "
      "operands=4d00000000000000/8",
      "result=BAD_BOUNDS")
SCENE(endpoints, "source=3 destination=8", "payload=706c65617365/6", "source=9 destination=3",
      "hang_up=CONNECTED", "type=RAW payload=726177/3", "type=RAW_CHECKED payload=726177/3")
SCENE(channels, "type=INCOMPATIBLE", "ack.gap=1", "type=ECHO", "type=RETIRE", "type=TOO_LARGE",
      "class=3", "limits.datagram=1472", "type=CLOSE")
SCENE(protected, "reason=NEEDS_SIGNED", "asks=SIGNED", "op=WRITE", "asks=ENCRYPTED", " encrypted=")
SCENE(offload, "frame=LOAN subject=WRITE", "frame=LOAN subject=MEMORY", "step=JOIN",
      "rights.read rights.write size=", "place=0 length=1000")
SCENE(lossless, "features.lossless", "op=WRITE", "place=0 payload=", "length=24")
SCENE(queues, "queue.slots=10 queue.epoch=1",
      "queue.depth=11 queue.max_bytes=0x500000 queue.expiry_us=0x5e69ec0 queue.mode=WAIT",
      "queue.name=6ac3b66273/5",
      "queue.timeout_us=1234 queue.length=5 queue.context_length=3 queue.places=0 "
      "queue.context=616263/3 queue.entry=6669727374/5",
      "queue.marks.redelivered", "queue.result=CANCELLED", "queue.moved=0x200000",
      "queue.mode=OVERWRITE", "queue.marks.duplicate")
/* NOLINTEND(bugprone-suspicious-missing-comma) */

Test(frozen, constants_are_as_they_were)
{
	const char *path = FROZEN "constants.list";
	const char *ours;
	char *frozen;

	notes_begin();
	note_constants();
	ours = notes_end();
	record_if_asked(path, ours, strlen(ours));
	frozen = read_file(path, NULL);
	/* A later release may have more. */
	for (size_t length; *frozen != '\0'; frozen += length) {
		length = strcspn(frozen, "\n") + 1;
		cr_assert(memmem(ours, strlen(ours), frozen, length), "no more%.*s", (int)length,
			  frozen);
	}
}

/* The offsets here are the protocol page's. A new loop has its own cookie, id and packets. */
static void
fit_to_loop(struct sim_datagram *datagram)
{
	uint8_t *bytes = datagram->bytes;
	const uint32_t end = datagram->length - 4;

	if (bytes[0] == 0xd3)
		memcpy(bytes + 40, lab_last(&lab.near, 0xd2)->bytes + 40, 32);
	if (bytes[0] == 0xd0)
		memcpy(bytes + 8, lab_last(&lab.near, 0xd4)->bytes + 12, 4);
	for (uint32_t at = 16; bytes[0] == 0xd0 && at < end;
	     at += bytes[at + 2] | bytes[at + 3] << 8) {
		if (bytes[at] == 0x81)
			bytes[at] = 0x00;
	}
	wf_packet_seal(bytes, end);
}

Test(frozen, operations_take_their_effect_on_a_loop_of_today)
{
	const struct recording *recording = recording_read(FROZEN "operations.pcapng");

	node_start(&lab.near, NEAR_DEVICE, (struct wharf_loop_options){.listen = ":7400"});
	operations_prepare();
	for (const struct recorded *packet = recording->packets;
	     packet < recording->packets + recording->count; packet++) {
		struct sim_datagram datagram = {packet->from, packet->to, .length = packet->length};

		if (packet->outbound)
			continue;
		memcpy(datagram.bytes, packet->bytes, packet->length);
		fit_to_loop(&datagram);
		wf_sim_inject(lab.network, &datagram);
		lab_run(ROUND_TRIP);
	}
	operations_check();
}

Test(fresh, simulation_is_recorded_in_its_own_time_and_loses_nothing)
{
	const size_t length = 10 * MIB;
	const struct recording *recording;
	struct wharf_region *region;

	scene_path = scratch_path("virtual.pcapng");
	scene_open_near("");
	scene_open_far("");
	OK(wharf_region_register(lab.near.device, zeroed(length), length, WHARF_ACCESS_READ, NULL,
				 &region));
	AWAIT(node_read(&lab.far, zeroed(length), length, wharf_region_remote(region)), OK);
	OK(wharf_device_stop_capture(lab.near.device));
	recording = recording_read(scene_path);
	cr_assert_gt(recording->size, length);
	cr_assert_eq(recording->packets[2].time_ns - recording->packets[0].time_ns, ROUND_TRIP);
	cr_assert_leq(recording->packets[recording->count - 1].time_ns, lab_now());
}
