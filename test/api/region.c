/* Regions' options and attributes, their descriptors, and the query of atomics. */
#include "base/random.h"
#include "core/device.h"
#include "fixture.h"

#define OPTIONS(...)                                                                               \
	(&(struct wharf_region_options){.size = sizeof(struct wharf_region_options), __VA_ARGS__})

#define REGISTER(side, access, ...)                                                                \
	wharf_region_register((side)->device, memory, sizeof(memory), access,                      \
			      OPTIONS(__VA_ARGS__), &region)

SUITE(region);

static char memory[100];

Test(region, bad_arguments_are_refused)
{
	struct wharf_region_info info = {0};
	char text[WHARF_DESCRIPTOR_TEXT_MAX];
	struct wharf_descriptor descriptor;
	struct wharf_region *region;
	int length;

	START();
	REFUSED(REGISTER(server, WHARF_ACCESS_INVALIDATE << 1, .flags = 0), EINVAL, "rights");
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_PLAIN_ATOMICS << 1), EINVAL, "flags");
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_DIRECT | WHARF_REGION_PLAIN_ATOMICS),
		EINVAL, "direct");
	REFUSED(wharf_region_register(server->device, NULL, SIZE_MAX, 0, NULL, &region), EINVAL,
		"NULL");
	REFUSED(wharf_region_register(server->device, NULL, 8, 0,
				      OPTIONS(.flags = WHARF_REGION_PAGEABLE), &region),
		EINVAL, "NULL");
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_DIRECT | WHARF_REGION_CHECKED), EINVAL,
		"direct");
	REFUSED(REGISTER(server, WHARF_ACCESS_INVALIDATE, .flags = WHARF_REGION_DIRECT), EINVAL,
		"direct");
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_DIRECT, .policy = WHARF_POLICY_SIGNED),
		EINVAL, "direct");
	/* A device that moves nothing takes the flag, so that a program runs anywhere. */
	OK(REGISTER(server, READ_WRITE, .flags = WHARF_REGION_DIRECT));
	REFUSED(REGISTER(server, 0, .policy = WHARF_POLICY_ENCRYPTED + 1), EINVAL, "policy");
	REFUSED(REGISTER(server, 0, .policy = WHARF_POLICY_SIGNED), ENOKEY, "wharf keygen");
	REFUSED(REGISTER(server, 0, .key = 1), EINVAL, "WHARF_REGION_KEYED");
	OK(REGISTER(server, 0, .flags = 0));

	REFUSED(wharf_region_renew(NULL), EINVAL, "`region`");
	REFUSED(wharf_region_query(NULL, &info), EINVAL, "`region`");
	REFUSED(wharf_region_query(region, NULL), EINVAL, "`info`");
	REFUSED(wharf_region_query(region, &info), EINVAL, "`size`");
	REFUSED(wharf_region_export(NULL, text, sizeof(text)), EINVAL, "`region`");
	REFUSED(wharf_region_export(region, NULL, sizeof(text)), EINVAL, "`bytes`");
	REFUSED(wharf_region_export_text(NULL, text, sizeof(text)), EINVAL, "`region`");
	REFUSED(wharf_region_export_text(region, NULL, sizeof(text)), EINVAL, "`text`");
	REFUSED(wharf_region_import(NULL, 1, &descriptor), EINVAL, "`bytes`");
	REFUSED(wharf_region_import(text, 1, NULL), EINVAL, "`descriptor`");
	REFUSED(wharf_region_import_text(NULL, &descriptor), EINVAL, "`text`");
	REFUSED(wharf_region_import_text("", NULL), EINVAL, "`descriptor`");

	length = OK(wharf_region_export(region, text, WHARF_DESCRIPTOR_PACKED_MAX));
	OK(wharf_region_export(region, blank(length), length));
	REFUSED(wharf_region_export(region, text, length - 1), ENOSPC, "needs 44 bytes");
	length = OK(wharf_region_export_text(region, text, sizeof(text)));
	cr_assert_eq((size_t)length, strlen(text));
	OK(wharf_region_export_text(region, zeroed(length + 1), length + 1));
	REFUSED(wharf_region_export_text(region, text, length), ENOSPC, "needs 95 bytes");

	OK(wharf_atomic_query(WHARF_ATOMIC_READ, WHARF_TYPE_INT8, NULL));
	REFUSED(wharf_atomic_query(0, WHARF_TYPE_INT8, NULL), EOPNOTSUPP, "operation 0");
	REFUSED(wharf_atomic_query(WHARF_ATOMIC_MASKED_SWAP + 1, WHARF_TYPE_INT8, NULL), EOPNOTSUPP,
		"no atomic");
	REFUSED(wharf_atomic_query(WHARF_ATOMIC_ADD, 0, NULL), EOPNOTSUPP, "type 0");
	REFUSED(wharf_atomic_query(WHARF_ATOMIC_ADD, WHARF_TYPE_DOUBLE_COMPLEX + 1, NULL),
		EOPNOTSUPP, "no atomic");
}

Test(region, no_two_of_a_device_have_one_key)
{
	struct wharf_region *region;
	uint64_t state;
	uint64_t key;

	START();
	/* It is the key that the device would have picked next. */
	state = server->device->key_state;
	key = wf_random(&state);
	OK(REGISTER(server, 0, .flags = WHARF_REGION_KEYED, .key = key));
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_KEYED, .key = key), EEXIST, "in use");
	OK(REGISTER(client, 0, .flags = WHARF_REGION_KEYED, .key = key));

	OK(REGISTER(server, 0, .flags = 0));
	cr_assert_neq(wharf_region_remote(region).key, key);
	key = wharf_region_remote(region).key;
	REFUSED(REGISTER(server, 0, .flags = WHARF_REGION_KEYED, .key = key), EEXIST, "in use");
	OK(wharf_region_deregister(region));
	OK(REGISTER(server, 0, .flags = WHARF_REGION_KEYED, .key = key));
}

static void
check_attributes(const struct wharf_region *region, struct wharf_region_info expected)
{
	struct wharf_region_info info = {.size = sizeof(info)};
	struct wharf_descriptor described = {
		expected.remote, sizeof(memory), expected.access, expected.policy, {0}};
	char form[WHARF_DESCRIPTOR_TEXT_MAX] = {0};
	struct wharf_descriptor imported[2];

	expected.size = sizeof(expected);
	expected.base = memory;
	expected.length = sizeof(memory);
	OK(wharf_region_query(region, &info));
	SAME(&info, &expected, sizeof(info));

	/* The whole of a buffer that was big enough may be sent. */
	OK(wharf_region_export(region, form, WHARF_DESCRIPTOR_PACKED_MAX));
	OK(wharf_region_import(form, WHARF_DESCRIPTOR_PACKED_MAX, &imported[0]));
	OK(wharf_region_export_text(region, form, sizeof(form)));
	OK(wharf_region_import_text(form, &imported[1]));
	SAME(&imported[0], &described, sizeof(described));
	SAME(&imported[1], &described, sizeof(described));
}

Test(region, attributes_are_read_back_and_exported)
{
	const uint32_t flags = WHARF_REGION_KEYED | WHARF_REGION_VIRTUAL | WHARF_REGION_CHECKED;
	const uint32_t access = WHARF_ACCESS_ATOMIC | WHARF_ACCESS_INVALIDATE;
	struct wharf_region *region;
	struct wharf_remote remote;

	START();
	OK(REGISTER(server, 0, .flags = 0));
	check_attributes(region, (struct wharf_region_info){.remote = wharf_region_remote(region),
							    .policy = WHARF_POLICY_PLAIN});
	OK(REGISTER(server, access, .context = &region, .flags = flags, .key = UINT64_MAX,
		    .policy = WHARF_POLICY_NONE));
	remote = (struct wharf_remote){UINT64_MAX, wharf_region_remote(region).token,
				       (uintptr_t)memory};
	check_attributes(region, (struct wharf_region_info){.context = &region,
							    .remote = remote,
							    .access = access,
							    .flags = flags,
							    .policy = WHARF_POLICY_NONE});
}

/* Users have stored descriptors like these. Every release must read them: never edit them. */
#define STORED_DIGITS                                                                              \
	"5752012C03000200EFCDAB89674523011032547698BADCFE0000000000000000001000000000000059A18312"
#define STORED "wharf:" STORED_DIGITS

static const struct wharf_descriptor stored = {
	{0x0123456789abcdef, 0xfedcba9876543210, 0}, 4096, READ_WRITE, WHARF_POLICY_PLAIN, {0}};

static const uint8_t stored_bytes[] = {
	0x57, 0x52, 0x01, 0x2c, 0x0f, 0x00, 0x01, 0x00, 0x2a, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
	0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x50, 0x34, 0x12, 0x00, 0x7f,
	0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x3b, 0x24, 0xcf, 0x15};

static const struct wharf_descriptor stored_virtual = {
	{42, 1, 0x7f0012345000}, UINT64_C(1) << 40, 15, WHARF_POLICY_NONE, {0}};

Test(region, stored_descriptors_are_read_however_they_were_pasted)
{
	static const char *const pasted[] = {
		STORED,
		STORED "\n",
		" \t" STORED " \r\n",
		"WHARF:" STORED_DIGITS,
		"wharf:5752012c03000200efcdab89674523011032547698badcfe\r\n"
		"    0000000000000000001000000000000059a18312",
	};
	struct wharf_descriptor descriptor;

	for (size_t i = 0; i < RTE_DIM(pasted); i++) {
		memset(&descriptor, BLANK, sizeof(descriptor));
		OK(wharf_region_import_text(pasted[i], &descriptor));
		SAME(&descriptor, &stored, sizeof(stored));
	}
	OK(wharf_region_import(stored_bytes, sizeof(stored_bytes), &descriptor));
	SAME(&descriptor, &stored_virtual, sizeof(stored_virtual));
}

Test(region, bad_descriptors_are_refused_with_their_cause)
{
	static const struct {
		const char *text;
		int code;
		const char *words;
	} cases[] = {
		{"", EINVAL, "begins with"},
		{STORED_DIGITS, EINVAL, "begins with"},
		{"wharf:5752O12C", EINVAL, "character 11"},
		{STORED ".", EINVAL, "character 95"},
		{STORED "0", EINVAL, "more digits"},
		{STORED STORED_DIGITS STORED_DIGITS STORED_DIGITS STORED_DIGITS STORED_DIGITS
			 STORED_DIGITS,
		 EINVAL, "more digits"},
		{"wharf:57520100", EINVAL, "checksum"},
		/* The rest have good checksums. */
		{"wharf:5752010831727672", EINVAL, "no release"},
		{"wharf:575202107768617465766572F3B1B074", EPROTONOSUPPORT, "version 2"},
		{"wharf:5752012C030005000100000000000000020000000000000000000000000000000800000000000000"
		 "1D776871",
		 EPROTONOSUPPORT, "policy, 5"},
		{"wharf:5752012C100002000100000000000000020000000000000000000000000000000800000000000000"
		 "CC5EE16A",
		 EPROTONOSUPPORT, "rights, 0x10"},
	};
	struct wharf_descriptor *descriptor = (void *)blank(sizeof(*descriptor));

	for (size_t i = 0; i < RTE_DIM(cases); i++)
		REFUSED(wharf_region_import_text(cases[i].text, descriptor), cases[i].code,
			cases[i].words);
	for (size_t at = strlen("wharf:"); at < strlen(STORED); at++) {
		char text[] = STORED;

		/* Even a slip in the version is damage, and not a newer release. */
		text[at] = text[at] == '7' ? '8' : '7';
		REFUSED(wharf_region_import_text(text, descriptor), EINVAL,
			at < strlen("wharf:5752012C") ? "copy all" : "checksum");
		text[at] = '\0';
		REFUSED(wharf_region_import_text(text, descriptor), EINVAL, "cut short");
	}
	for (size_t size = 0; size < sizeof(stored_bytes); size++)
		REFUSED(wharf_region_import(memcpy(blank(size), stored_bytes, size), size,
					    descriptor),
			EINVAL, "cut short");
	REFUSED(wharf_region_import(STORED, strlen(STORED), descriptor), EINVAL, "does not begin");
	UNTOUCHED(descriptor, sizeof(*descriptor));
}
