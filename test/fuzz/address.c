/* Addresses: each input is tried as the text form and as the binary one. */
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "bytes.h"
#include "target.h"

static struct {
	uint64_t parsed, unpacked, refused;
} reached;

/* Each form gives the address back, fits the room that is promised, and respects less. */
static void
check_forms(const struct wharf_address *address)
{
	char text[WHARF_ADDRESS_TEXT_MAX];
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	const int text_length = OK(wharf_address_format(address, text, sizeof(text)));
	const int packed_size = OK(wharf_address_pack(address, packed, sizeof(packed)));
	char *tight = (char *)copy_bytes(text, text_length);
	struct wharf_address again;

	CHECK(strlen(text) == (size_t)text_length, "\"%s\" is not %d long", text, text_length);
	OK(wharf_address_parse(text, &again));
	SAME(&again, address, sizeof(again));
	OK(wharf_address_unpack(packed, packed_size, &again));
	SAME(&again, address, sizeof(again));
	CHECK(wharf_address_format(address, tight, text_length) == -ENOSPC,
	      "it was written with no room for its end");
	CHECK(wharf_address_unpack(packed, packed_size - 1, &again) == -EINVAL,
	      "it was read though cut short");
	free(tight);
}

static bool
judge(int result, const struct wharf_address *address)
{
	if (result == 0) {
		check_forms(address);
		return true;
	}
	check_sentence();
	UNTOUCHED(address, sizeof(*address));
	reached.refused++;
	return false;
}

static void
run(const uint8_t *bytes, size_t size)
{
	const struct wharf_address host = wf_address_from_v4(0x020012c6, 0);
	char *text = copy_text(bytes, size);
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	struct wharf_address address;

	memset(&address, BLANK, sizeof(address));
	reached.parsed += judge(wharf_address_parse(text, &address), &address);
	/* As `listen` is read, where the host may be left out. */
	memset(&address, BLANK, sizeof(address));
	judge(wf_address_parse(text, &host, &address), &address);
	free(text);

	memset(&address, BLANK, sizeof(address));
	if (judge(wharf_address_unpack(bytes, size, &address), &address)) {
		SAME(packed, bytes, OK(wharf_address_pack(&address, packed, sizeof(packed))));
		reached.unpacked++;
	}
}

static void
sow(input_taker *take)
{
	static const char *const texts[] = {
		"198.18.0.1",	    "7@198.18.0.1:7400", "4294967295@[2001:2::1]:65535",
		"[::ffff:1.2.3.4]", "[fe80::1%lo]:1",	 ":0",
		"3@a-b.c_d.:9",	    "host.test",	 "0x7f.1",
		"2001:2::1",
	};
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	struct wharf_address address;

	sow_texts(take, texts, RTE_DIM(texts));
	for (size_t i = 0; i < 4; i++) {
		OK(wharf_address_parse(texts[i], &address));
		take(packed, OK(wharf_address_pack(&address, packed, sizeof(packed))));
	}
}

static void
check_depth(void)
{
	REACHED(reached.parsed, 5);
	REACHED(reached.unpacked, 3);
	REACHED(reached.refused, 5);
}

const struct target address_target = {"address", run, sow, check_depth, false};
