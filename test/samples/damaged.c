/* The dissector, on what is not as Wharf wrote it. tshark_run() fails for any error of Lua's. */
#include <glob.h>

#include <criterion/criterion.h>

#include "base/address.h"
#include "base/random.h"
#include "core/capture/pcapng.h"
#include "notes.h"
#include "transport/packet.h"

#define MOST_PACKETS 4096
#define ROUNDS	     3

static FILE *file;
static const char *path;
static uint32_t written;
static uint64_t chance = 1;

static void
begin_file(void)
{
	uint32_t block[PCAPNG_BLOCK_MAX];

	path = scratch_path("damaged.pcapng");
	file = fopen(path, "w");
	fwrite(block, wf_pcapng_section((uint8_t *)block), 1, file);
	fwrite(block, wf_pcapng_interface((uint8_t *)block, "test"), 1, file);
}

static void
tear_down(void)
{
	scratch_remove();
	bytes_free_all();
}

TestSuite(damaged, .init = begin_file, .fini = tear_down, .timeout = 180);

static void
put(const struct recorded *packet)
{
	uint8_t *block = zeroed(PCAPNG_BLOCK_MAX + packet->kept);

	fwrite(block,
	       wf_pcapng_packet(block, 0, written++,
				&(struct sighting){packet->bytes, packet->length, packet->kept,
						   packet->to, packet->from,
						   .piped = packet->piped}),
	       1, file);
}

/* A line for each packet, which begins with a bar. */
static char *
decode(const char *arguments)
{
	fclose(file);
	return strchr(tshark_run(path, arguments), '|');
}

static void
each_frozen(void (*use)(const struct recorded *packet))
{
	glob_t found;

	cr_assert_eq(glob(FROZEN "*.pcapng", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const struct recording *recording = recording_read(found.gl_pathv[i]);

		for (uint32_t j = 0; j < recording->count; j++)
			use(&recording->packets[j]);
	}
	globfree(&found);
}

static enum packet_fault faults[MOST_PACKETS];

/* It is sometimes cut short and always has a byte changed, and then mostly has a good checksum. */
static void
put_damaged(const struct recorded *sound)
{
	uint8_t *bytes = memcpy(zeroed(sound->length), sound->bytes, sound->length);
	struct recorded packet = *sound;

	packet.to.port = WHARF_DEFAULT_PORT;
	if (wf_random_chance(&chance, 0.3))
		packet.kept = packet.length = 1 + wf_random(&chance) % sound->length;
	bytes[wf_random(&chance) % RTE_MIN(packet.length, 160u)] ^= 1 << wf_random(&chance) % 8;
	if (packet.length > WIRE_CHECKSUM_SIZE && wf_random_chance(&chance, 0.9))
		wf_packet_seal(bytes, packet.length - WIRE_CHECKSUM_SIZE);
	cr_assert_lt(written, MOST_PACKETS);
	if (!packet.piped && !wf_packet_is_shielded(bytes, packet.length))
		faults[written] = wf_packet_check(bytes, packet.length, &(struct packet){0});
	packet.bytes = bytes;
	put(&packet);
}

Test(damaged, whatever_the_library_refuses_is_flagged)
{
	uint32_t refused = 0;
	char *rest;

	for (int round = 0; round < ROUNDS; round++)
		each_frozen(put_damaged);
	rest = decode("-T fields -E separator=| -e frame.comment -e _ws.expert.message");
	for (uint32_t i = 0; i < written; i++) {
		const char *line = strsep(&rest, "\n");

		cr_assert(line != NULL && strstr(line, "Exception") == NULL, "%u: %s", i + 1, line);
		cr_assert(faults[i] != PACKET_CORRUPT || strstr(line, "Bad checksum") ||
				  strstr(line, "Malformed"),
			  "%u is corrupt: %s", i + 1, line);
		cr_assert(faults[i] != PACKET_MALFORMED || strstr(line, "Malformed"),
			  "%u is malformed: %s", i + 1, line);
		refused += faults[i] == PACKET_MALFORMED;
	}
	REACHED(refused, 100);
}

static void
put_snapped(const struct recorded *whole)
{
	struct recorded packet = *whole;

	packet.kept = RTE_MIN(16 + wf_random(&chance) % 120, (uint64_t)whole->length);
	put(&packet);
}

Test(damaged, snap_length_is_no_fault)
{
	char *rest;

	each_frozen(put_snapped);
	rest = decode("-o udp.try_heuristic_first:TRUE -T fields -E separator=| -e frame.comment "
		      "-e _ws.col.Protocol -e _ws.expert.message");
	for (uint32_t i = 0; i < written; i++) {
		const char *line = strsep(&rest, "\n");

		cr_assert(strcmp(line, "|Wharf|") == 0 || strstr(line, "|Wharf|A request failed"),
			  "%u: %s", i + 1, line);
	}
}

Test(damaged, another_port_needs_a_good_packet_and_the_summary_says_what_it_is)
{
	const struct recording *recording = recording_read(FROZEN "operations.pcapng");

	for (uint32_t i = 0; i < 3; i++) {
		struct recorded packet = recording->packets[i == 2 ? 4 : 0];
		uint8_t *bytes = memcpy(zeroed(packet.length), packet.bytes, packet.length);

		bytes[20] ^= i == 0;
		packet.bytes = bytes;
		packet.from.port = 41000 + i;
		packet.to.port = 42000;
		put(&packet);
	}
	cr_assert_str_eq(decode("-T fields -E separator=| -e frame.comment -e _ws.col.Protocol -e "
				"wharf.checksum.status -e _ws.col.Info -Y wharf"),
			 "|Wharf|1|HELLO class=0\n|Wharf|1|#0 FLOW 0>0, SEND #0 len=20\n");
}
