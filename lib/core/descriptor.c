/* The binary and text forms of a region. Users store them, so version 1 never changes. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include <isa-l/crc.h>
#include <openssl/crypto.h>
#include <rte_byteorder.h>
#include <rte_common.h>

#include "base/error.h"
#include "core/region.h"

#define MAGIC	     "WR"
#define VERSION	     1
#define PREFIX	     "wharf:"
#define PREFIX_CHARS (sizeof(PREFIX) - 1)
#define CURE	     "copy all of it again, as the region's owner exported it"

/* Every version begins so, and ends with a checksum: a newer one is told from a damaged one. */
struct envelope {
	char magic[2];
	uint8_t version;
	uint8_t size; /* Of all of it. */
};

struct __attribute__((packed)) form {
	struct envelope envelope;
	rte_le16_t access;
	rte_le16_t policy;
	rte_le64_t key;
	rte_le64_t token;
	rte_le64_t offset;
	rte_le64_t length;
	rte_le32_t checksum;
};

#define TEXT_CHARS (PREFIX_CHARS + 2 * sizeof(struct form))

_Static_assert(sizeof(struct form) == 44, "version 1 is fixed");
_Static_assert(sizeof(struct form) <= WHARF_DESCRIPTOR_PACKED_MAX, "the promised room is enough");
_Static_assert(TEXT_CHARS < WHARF_DESCRIPTOR_TEXT_MAX, "the promised room is enough");

static rte_le32_t
checksum(const void *bytes, size_t length)
{
	return rte_cpu_to_le_32(~crc32_iscsi((unsigned char *)bytes, (int)length, UINT32_MAX));
}

static struct form
describe(const struct wharf_region *region)
{
	struct wharf_remote remote = wharf_region_remote(region);
	struct form form = {
		.envelope = {MAGIC, VERSION, sizeof(form)},
		.access = rte_cpu_to_le_16(region->grant.rights & REGION_RIGHTS),
		.policy = rte_cpu_to_le_16(region->policy),
		.key = rte_cpu_to_le_64(remote.key),
		.token = rte_cpu_to_le_64(remote.token),
		.offset = rte_cpu_to_le_64(remote.offset),
		.length = rte_cpu_to_le_64(region->grant.length),
	};

	form.checksum = checksum(&form, offsetof(struct form, checksum));
	return form;
}

static int
fail_room(size_t needed, size_t size)
{
	return wf_fail(ENOSPC, "the descriptor needs %zu bytes, and the buffer has %zu", needed,
		       size);
}

int
wharf_region_export(const struct wharf_region *region, void *bytes, size_t size)
{
	struct form form;

	WF_REQUIRE(region);
	WF_REQUIRE(bytes);
	if (size < sizeof(form))
		return fail_room(sizeof(form), size);
	form = describe(region);
	memcpy(bytes, &form, sizeof(form));
	return sizeof(form);
}

int
wharf_region_export_text(const struct wharf_region *region, char *text, size_t size)
{
	struct form form;

	WF_REQUIRE(region);
	WF_REQUIRE(text);
	if (size <= TEXT_CHARS)
		return fail_room(TEXT_CHARS + 1, size);
	form = describe(region);
	OPENSSL_buf2hexstr_ex(stpcpy(text, PREFIX), size - PREFIX_CHARS, NULL, (const void *)&form,
			      sizeof(form), '\0');
	return TEXT_CHARS;
}

/* Returns the size of the descriptor, of any version, that the bytes begin with. */
static int
check_envelope(const uint8_t *bytes, size_t size)
{
	struct envelope envelope;
	rte_le32_t sum;

	if (memcmp(bytes, MAGIC, RTE_MIN(size, sizeof(envelope.magic))) != 0)
		return wf_fail(EINVAL, "this does not begin as a region's descriptor does: " CURE);
	if (size < sizeof(envelope))
		return wf_fail(EINVAL, "the descriptor is cut short, at %zu bytes: " CURE, size);
	memcpy(&envelope, bytes, sizeof(envelope));
	if (size < envelope.size)
		return wf_fail(EINVAL, "the descriptor is cut short, at %zu bytes of %u: " CURE,
			       size, envelope.size);
	if (envelope.size >= sizeof(envelope) + sizeof(sum)) {
		sum = checksum(bytes, envelope.size - sizeof(sum));
		if (memcmp(&sum, bytes + envelope.size - sizeof(sum), sizeof(sum)) == 0)
			return envelope.size;
	}
	return wf_fail(EINVAL, "the descriptor's checksum is wrong, so it has been changed: " CURE);
}

/* The envelope has been checked. */
static int
read_form(const void *bytes, size_t size, struct wharf_descriptor *descriptor)
{
	struct wharf_descriptor read;
	struct form form = {0};

	memcpy(&form, bytes, RTE_MIN(size, sizeof(form)));
	if (form.envelope.version > VERSION)
		return wf_fail(
			EPROTONOSUPPORT,
			"the descriptor has version %u, and this release reads %u: upgrade Wharf",
			form.envelope.version, VERSION);
	read = (struct wharf_descriptor){
		.remote = {rte_le_to_cpu_64(form.key), rte_le_to_cpu_64(form.token),
			   rte_le_to_cpu_64(form.offset)},
		.length = rte_le_to_cpu_64(form.length),
		.access = rte_le_to_cpu_16(form.access),
		.policy = rte_le_to_cpu_16(form.policy),
	};
	if (form.envelope.version != VERSION || size != sizeof(form) ||
	    read.policy == WHARF_POLICY_DEFAULT)
		return wf_fail(EINVAL,
			       "no release of Wharf wrote this descriptor: export it again");
	if (read.policy > WHARF_POLICY_ENCRYPTED || (read.access & ~REGION_RIGHTS) != 0)
		return wf_fail(
			EPROTONOSUPPORT,
			"the descriptor's policy, %u, or its rights, %#x, are newer than this release: upgrade Wharf",
			read.policy, read.access);
	*descriptor = read;
	return 0;
}

int
wharf_region_import(const void *bytes, size_t size, struct wharf_descriptor *descriptor)
{
	int whole;

	WF_REQUIRE(bytes);
	WF_REQUIRE(descriptor);
	whole = check_envelope(bytes, size);
	return whole < 0 ? whole : read_form(bytes, whole, descriptor);
}

/* Copies the text without its blanks, and returns how many digits follow the prefix. */
static int
clean(const char *text, char *word, size_t size)
{
	size_t length = 0;
	size_t digits;

	for (; *text != '\0' && length < size - 1; text++) {
		if (!isspace((unsigned char)*text))
			word[length++] = *text;
	}
	word[length] = '\0';
	if (strncasecmp(word, PREFIX, PREFIX_CHARS) != 0)
		return wf_fail(EINVAL, "a region's descriptor begins with \"" PREFIX "\": " CURE);
	/* The text holds a secret, so it is never quoted. */
	digits = strspn(word + PREFIX_CHARS, "0123456789abcdefABCDEF");
	if (PREFIX_CHARS + digits != length)
		return wf_fail(EINVAL,
			       "character %zu of the descriptor is not a hexadecimal digit: " CURE,
			       PREFIX_CHARS + digits + 1);
	return (int)digits;
}

int
wharf_region_import_text(const char *text, struct wharf_descriptor *descriptor)
{
	/* One more than any version can have, so that what is too long is seen to be. */
	uint8_t bytes[UINT8_MAX + 1] = {0};
	char word[sizeof(PREFIX) + 2 * sizeof(bytes)];
	int digits;
	int whole;

	WF_REQUIRE(text);
	WF_REQUIRE(descriptor);
	digits = clean(text, word, sizeof(word));
	if (digits < 0)
		return digits;
	word[PREFIX_CHARS + digits - digits % 2] = '\0';
	OPENSSL_hexstr2buf_ex(bytes, sizeof(bytes), NULL, word + PREFIX_CHARS, '\0');
	whole = check_envelope(bytes, digits / 2);
	if (whole < 0)
		return whole;
	if (digits != 2 * whole)
		return wf_fail(EINVAL, "more digits follow the descriptor's %d: remove them",
			       2 * whole);
	return read_form(bytes, whole, descriptor);
}
