/* Key files. A line that ends in SUM has its checksum put there, so that it can be mutated. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include <wharf/base.h>

#include "base/key_text.h"
#include "bytes.h"
#include "target.h"

#define SUM	    "<-sum-->"
#define KEY(digits) "wharf-key-1:" digits digits digits digits digits digits digits digits SUM

static struct key_text text;

static struct {
	uint64_t by_count[1 + KEY_FILE_KEYS];
	uint64_t too_new;
} reached;

static void
fill_sums(void)
{
	static char word[sizeof(text.bytes)];
	char digits[sizeof(SUM)];
	size_t length = 0;

	for (size_t at = 0; at < text.length; at++) {
		char *next = text.bytes + at;

		if (at + strlen(SUM) <= text.length && memcmp(next, SUM, strlen(SUM)) == 0) {
			snprintf(digits, sizeof(digits), "%08x", crc32c(word, length));
			memcpy(next, digits, sizeof(digits) - 1);
		}
		if (*next == '\n' || *next == '\r')
			length = 0;
		else if (*next != ' ' && *next != '\t')
			word[length++] = tolower((unsigned char)*next);
	}
}

static void
check_holds(const void *keys, unsigned int count)
{
	struct key_file file;

	OK(wf_key_text_parse(&text, &file));
	CHECK(file.count == count, "it has %u keys, not %u", file.count, count);
	SAME(file.keys, keys, count * KEY_BYTES);
}

/* A change-over, from wherever the file is, changes just the keys that it means to. */
static void
check_change_over(struct key_file file)
{
	if (file.count == 1) {
		for (size_t i = 0; i < KEY_BYTES; i++)
			file.keys[1][i] = ~file.keys[0][i];
		if (wf_key_text_append(&text, file.keys[1]) < 0) {
			CHECK(text.length > KEY_TEXT_MAX - 4 * KEY_BYTES, "%s", wharf_error());
			check_holds(file.keys, 1);
			return;
		}
		check_holds(file.keys, 2);
	}
	CHECK(memcmp(file.keys[0], file.keys[1], KEY_BYTES) != 0, "its two keys are the same");
	wf_key_text_remove(&text, file.keys[0]);
	check_holds(file.keys[1], 1);
}

static void
run(const uint8_t *bytes, size_t size)
{
	struct key_file file;
	int result;

	wf_key_text_init(&text, "fuzz.key");
	text.length = RTE_MIN(size, sizeof(text.bytes));
	memcpy(text.bytes, bytes, text.length);
	fill_sums();
	result = wf_key_text_parse(&text, &file);
	if (result < 0) {
		CHECK(result == -EBADMSG || result == -EPROTONOSUPPORT, "it gave %d", result);
		check_discreet_sentence();
		reached.too_new += result == -EPROTONOSUPPORT;
		return;
	}
	CHECK(file.count >= 1 && file.count <= KEY_FILE_KEYS, "it has %u keys", file.count);
	reached.by_count[file.count]++;
	check_change_over(file);
}

static void
sow(input_taker *take)
{
	static const char *const texts[] = {
		KEY("0123abcd"),
		"# A comment.\n" KEY("0123abcd") "\n\n" KEY("FEDC 4567") " # Another.\n",
		KEY("0123abcd") "\r\n" KEY("0123abcd") "\r\t" KEY("00000000") "\r\n",
		"\xef\xbb\xbf# From an editor.\n" KEY("0123abcd") "\n",
		KEY("11111111") "\n" KEY("22222222") "\n" KEY("33333333") "\n",
		"wharf-key-2:anything" SUM "\n",
		"-----BEGIN PRIVATE KEY-----\n",
		"wharf:5752",
		"\xff\xfew.h.",
	};
	static char longest[KEY_TEXT_MAX - 2 * KEY_BYTES] = KEY("0123abcd") "\n";

	sow_texts(take, texts, RTE_DIM(texts));
	memset(longest + strlen(texts[0]) + 1, '#', sizeof(longest) - strlen(texts[0]) - 1);
	take((const uint8_t *)longest, sizeof(longest));
}

static void
check_depth(void)
{
	REACHED(reached.by_count[1], 2);
	REACHED(reached.by_count[2], 1);
	REACHED(reached.too_new, 0);
}

const struct target key_file_target = {"key_file", run, sow, check_depth, false};
