#include "target.h"

#include <stdlib.h>
#include <string.h>

#include <wharf/wharf.h>

static const struct target *const targets[] = {
	&address_target,  &descriptor_target, &device_target, &key_file_target,
	&ethernet_target, &packets_target,    &sealed_target, &forged_target,
	&requests_target, &answers_target,    &pipe_target,   &config_target,
};

void
target_list(FILE *file)
{
	for (size_t i = 0; i < RTE_DIM(targets); i++)
		fprintf(file, "%s%c", targets[i]->name, i + 1 < RTE_DIM(targets) ? ' ' : '\n');
}

const struct target *
target_find(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(targets); i++) {
		if (name != NULL && strcmp(name, targets[i]->name) == 0)
			return targets[i];
	}
	fputs("Name one of the targets: ", stderr);
	target_list(stderr);
	exit(2);
}

uint8_t *
copy_bytes(const void *bytes, size_t size)
{
	uint8_t *copy = malloc(size + (size == 0));

	CHECK(copy != NULL, "no memory");
	return memcpy(copy, bytes, size);
}

char *
copy_text(const void *bytes, size_t size)
{
	const size_t length = strnlen(bytes, size);
	char *copy = calloc(1, length + 1);

	CHECK(copy != NULL, "no memory");
	return memcpy(copy, bytes, length);
}

void
sow_texts(input_taker *take, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		take((const uint8_t *)texts[i], strlen(texts[i]));
}

void
check_sentence(void)
{
	const char *sentence = wharf_error();

	CHECK(*sentence != '\0', "it failed without saying why");
	for (const char *at = sentence; *at != '\0'; at++)
		CHECK((unsigned char)*at >= ' ', "\"%s\" is not one plain line", sentence);
}

void
check_discreet_sentence(void)
{
	check_sentence();
	for (const char *at = wharf_error(); *at != '\0'; at++)
		CHECK(strspn(at, "0123456789abcdefABCDEF") < 8, "\"%s\" may quote a secret",
		      wharf_error());
}

uint32_t
crc32c(const void *bytes, size_t length)
{
	uint32_t sum = UINT32_MAX;

	for (size_t i = 0; i < length; i++) {
		sum ^= ((const uint8_t *)bytes)[i];
		for (int bit = 0; bit < 8; bit++)
			sum = sum >> 1 ^ (sum & 1) * UINT32_C(0x82f63b78);
	}
	return ~sum;
}
