/* Against ISA-L, which is what processors without wide multiplication use. */
#include <string.h>

#include <criterion/criterion.h>
#include <isa-l/crc.h>

#include "base/random.h"
#include "transport/checksum.h"

#define LONGEST 2000
#define GUARD	0xee

Test(checksum, is_crc32c_at_every_length_and_alignment_and_copies_just_its_bytes)
{
	static uint8_t source[LONGEST + 64];
	static uint8_t packet[LONGEST + 128];
	uint64_t chance = 1;

	cr_assert_eq(wf_checksum("123456789", 9), 0xe3069283);
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = wf_random(&chance);
	for (size_t length = 0; length <= LONGEST; length++) {
		const uint8_t *from = source + wf_random(&chance) % 64;
		size_t head = wf_random(&chance) % 64;
		uint32_t sum;

		memset(packet, GUARD, sizeof(packet));
		memcpy(packet, source, head);
		sum = wf_checksum_append(packet, head, from, length);
		if (sum != ~crc32_iscsi(packet, (int)(head + length), UINT32_MAX) ||
		    sum != wf_checksum(packet, head + length) ||
		    memcmp(packet, source, head) != 0 || memcmp(packet + head, from, length) != 0 ||
		    packet[head + length] != GUARD)
			cr_assert_fail("%zu bytes after %zu", length, head);
	}
}
