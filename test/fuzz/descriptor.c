/* Region descriptors: each input is tried in both forms, as it is and with its checksum mended. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wharf/wharf.h>

#include "bytes.h"
#include "core/region.h"
#include "target.h"

#define PREFIX	 "wharf:"
#define SIZE_AT	 3
#define SUM_SIZE 4

static struct {
	uint64_t binary, text, too_new;
} reached;

static int
judge(int result, const struct wharf_descriptor *descriptor)
{
	if (result == 0)
		return 0;
	CHECK(result == -EINVAL || result == -EPROTONOSUPPORT, "it gave %d", result);
	check_discreet_sentence();
	UNTOUCHED(descriptor, sizeof(*descriptor));
	reached.too_new += result == -EPROTONOSUPPORT;
	return result;
}

static int
import(const uint8_t *bytes, size_t size, struct wharf_descriptor *descriptor)
{
	memset(descriptor, BLANK, sizeof(*descriptor));
	return judge(wharf_region_import(bytes, size, descriptor), descriptor);
}

static int
import_text(const char *text, struct wharf_descriptor *descriptor)
{
	memset(descriptor, BLANK, sizeof(*descriptor));
	return judge(wharf_region_import_text(text, descriptor), descriptor);
}

/* One that would be described so. No device would register most of them. */
static struct wharf_region
region_of(const struct wharf_descriptor *descriptor)
{
	return (struct wharf_region){.policy = descriptor->policy,
				     .grant = {.link.key = descriptor->remote.key,
					       .demand.token = descriptor->remote.token,
					       .first = descriptor->remote.offset,
					       .length = descriptor->length,
					       .rights = descriptor->access}};
}

/* Both forms give it back, and neither does with a bit changed. Returns the binary one's size. */
static size_t
check_forms(const struct wharf_descriptor *descriptor, uint8_t bytes[WHARF_DESCRIPTOR_PACKED_MAX])
{
	const struct wharf_region region = region_of(descriptor);
	const size_t size = OK(wharf_region_export(&region, bytes, WHARF_DESCRIPTOR_PACKED_MAX));
	const size_t bit = descriptor->remote.token % (8 * size);
	char text[WHARF_DESCRIPTOR_TEXT_MAX];
	struct wharf_descriptor again;

	OK(import(bytes, size, &again));
	SAME(&again, descriptor, sizeof(again));
	OK(wharf_region_export_text(&region, text, sizeof(text)));
	OK(import_text(text, &again));
	SAME(&again, descriptor, sizeof(again));

	text[strlen(PREFIX) + bit / 4] ^= 1;
	CHECK(import_text(text, &again) == -EINVAL, "it was read with a digit changed");
	bytes[bit / 8] ^= 1u << bit % 8;
	CHECK(import(bytes, size, &again) == -EINVAL, "it was read with a bit changed");
	bytes[bit / 8] ^= 1u << bit % 8;
	return size;
}

/* The text that spells the same bytes must fare the same. */
static void
try_bytes(const uint8_t *bytes, size_t size)
{
	char text[sizeof(PREFIX) + 2 * UINT8_MAX] = PREFIX;
	uint8_t exported[WHARF_DESCRIPTOR_PACKED_MAX];
	struct wharf_descriptor descriptor, spelt;
	const int result = import(bytes, size, &descriptor);

	if (result == 0) {
		SAME(exported, bytes, check_forms(&descriptor, exported));
		reached.binary++;
	}
	if (size <= SIZE_AT || bytes[SIZE_AT] > size)
		return;
	for (size_t i = 0; i < bytes[SIZE_AT]; i++)
		sprintf(text + strlen(PREFIX) + 2 * i, "%02x", bytes[i]);
	CHECK(import_text(text, &spelt) == result, "the two forms disagree");
	SAME(&spelt, &descriptor, sizeof(spelt));
}

static void
run(const uint8_t *bytes, size_t size)
{
	uint8_t exported[WHARF_DESCRIPTOR_PACKED_MAX];
	struct wharf_descriptor descriptor;
	char *text = copy_text(bytes, size);
	uint8_t *mended = copy_bytes(bytes, size);

	if (import_text(text, &descriptor) == 0) {
		check_forms(&descriptor, exported);
		reached.text++;
	}
	try_bytes(bytes, size);
	if (size > SIZE_AT && bytes[SIZE_AT] <= size && bytes[SIZE_AT] > SIZE_AT + SUM_SIZE) {
		const size_t covered = bytes[SIZE_AT] - SUM_SIZE;
		const rte_le32_t sum = rte_cpu_to_le_32(crc32c(bytes, covered));

		memcpy(mended + covered, &sum, SUM_SIZE);
		try_bytes(mended, size);
	}
	free(mended);
	free(text);
}

static void
sow(input_taker *take)
{
	for (uint32_t policy = WHARF_POLICY_NONE; policy <= WHARF_POLICY_ENCRYPTED; policy++) {
		const struct wharf_region region =
			region_of(&(struct wharf_descriptor){{policy, 0x70 * policy, 4096},
							     1u << policy,
							     WHARF_ACCESS_READ,
							     policy,
							     {0}});
		char text[WHARF_DESCRIPTOR_TEXT_MAX];
		uint8_t bytes[WHARF_DESCRIPTOR_PACKED_MAX];
		const size_t size = OK(wharf_region_export(&region, bytes, sizeof(bytes)));

		take((uint8_t *)text, OK(wharf_region_export_text(&region, text, sizeof(text))));
		take(bytes, size);
		bytes[SIZE_AT - 1]++; /* Its version. */
		take(bytes, size);
	}
}

static void
check_depth(void)
{
	REACHED(reached.binary, 1);
	REACHED(reached.text, 1);
	REACHED(reached.too_new, 1);
}

const struct target descriptor_target = {"descriptor", run, sow, check_depth, false};
