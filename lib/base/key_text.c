/*
 * The format of a key file. Users store them, so version 1 never changes.
 *
 * In every version a key's line is "wharf-key-VERSION:", a body, and 8 hexadecimal digits: the
 * CRC-32C of what comes before them, in lower case and without blanks. So a newer line is told
 * from a damaged one. Version 1's body is the key's 32 bytes, in hexadecimal.
 *
 * Any part of the text may be a secret, so no sentence quotes it.
 */
#include "base/key_text.h"

#include <stdio.h>
#include <string.h>

#include <isa-l/crc.h>
#include <openssl/crypto.h>
#include <rte_byteorder.h>

#include "base/error.h"

#define FAMILY	     "wharf-key-"
#define PREFIX	     FAMILY "1:"
#define PREFIX_CHARS (sizeof(PREFIX) - 1)
#define SUM_CHARS    8
#define WORD_CHARS   (PREFIX_CHARS + 2 * KEY_BYTES + SUM_CHARS)
#define UTF8_MARK    "\xef\xbb\xbf"
#define DIGITS	     "0123456789abcdef"

#define CURE_COPY "copy the file again from a host that has it whole"
#define CURE_MAKE "give a file that `wharf keygen` made"

/* Offsets in the text, and what stands before any comment, in lower case and without blanks. */
struct line {
	unsigned int number;
	size_t start;
	size_t word_end;
	size_t end;
	size_t next;
	size_t length;
	char word[KEY_TEXT_MAX + 1];
};

/* Unlike tolower(), it is the same in every locale. */
static char
lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool
ends_line(char c)
{
	return c == '\r' || c == '\n';
}

/* Steps to the next line, from one that is zeroed at first. */
static bool
next_line(const struct key_text *text, struct line *line)
{
	const char *bytes = text->bytes;
	size_t at = line->next;

	if (at == text->length)
		return false;
	/* On any line, since files are joined with cat. */
	if (text->length - at >= 3 && memcmp(bytes + at, UTF8_MARK, 3) == 0)
		at += 3;
	line->number++;
	line->start = at;
	line->length = 0;
	for (; at < text->length && bytes[at] != '#' && !ends_line(bytes[at]); at++) {
		if (bytes[at] != ' ' && bytes[at] != '\t')
			line->word[line->length++] = lower(bytes[at]);
	}
	line->word[line->length] = '\0';
	line->word_end = at;
	while (at < text->length && !ends_line(bytes[at]))
		at++;
	line->end = at;
	at += at < text->length && bytes[at] == '\r';
	at += at < text->length && bytes[at] == '\n';
	line->next = at;
	return true;
}

static bool
begins(const struct line *line, const char *start)
{
	return strncmp(line->word, start, strlen(start)) == 0;
}

/* Writes a terminator too. */
static void
write_hex(char *digits, const void *bytes, size_t count)
{
	OPENSSL_buf2hexstr_ex(digits, 2 * count + 1, NULL, bytes, count, '\0');
	for (size_t i = 0; i < 2 * count; i++)
		digits[i] = lower(digits[i]);
}

static void
write_sum(char digits[SUM_CHARS + 1], const char *word, size_t length)
{
	rte_be32_t sum =
		rte_cpu_to_be_32(~crc32_iscsi((unsigned char *)word, (int)length, UINT32_MAX));

	write_hex(digits, &sum, sizeof(sum));
	explicit_bzero(&sum, sizeof(sum));
}

static void
write_word(char word[WORD_CHARS + 1], const uint8_t key[KEY_BYTES])
{
	write_hex(stpcpy(word, PREFIX), key, KEY_BYTES);
	write_sum(word + WORD_CHARS - SUM_CHARS, word, WORD_CHARS - SUM_CHARS);
}

/* The word begins with FAMILY, which is longer than a sum. */
static bool
sum_is_right(const struct line *line)
{
	char sum[SUM_CHARS + 1];
	bool right;

	write_sum(sum, line->word, line->length - SUM_CHARS);
	right = CRYPTO_memcmp(sum, line->word + line->length - SUM_CHARS, SUM_CHARS) == 0;
	explicit_bzero(sum, sizeof(sum));
	return right;
}

static bool
is_utf16(const struct key_text *text)
{
	const char *bytes = text->bytes;

	return text->length >= 4 &&
	       (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0 ||
		(bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) ||
		(bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0));
}

static bool
is_binary(const struct key_text *text)
{
	for (size_t i = 0; i < text->length; i++) {
		char c = text->bytes[i];

		if ((unsigned char)c < ' ' && c != '\t' && !ends_line(c))
			return true;
	}
	return false;
}

/* Says what the file seems to be instead. */
static int
fail_foreign(const struct key_text *text, const struct line *line)
{
	if (is_utf16(text))
		return wf_fail(EBADMSG, "key file '%s' is in UTF-16: save it as UTF-8", text->name);
	if (is_binary(text))
		return wf_fail(EBADMSG, "key file '%s' holds raw bytes, not text: " CURE_MAKE,
			       text->name);
	if (begins(line, "-----begin"))
		return wf_fail(EBADMSG,
			       "key file '%s' is PEM, which Wharf does not use: " CURE_MAKE,
			       text->name);
	if (begins(line, "wharf:"))
		return wf_fail(EBADMSG, "key file '%s' holds a region's descriptor: " CURE_MAKE,
			       text->name);
	return wf_fail(EBADMSG,
		       "line %u of key file '%s' is neither a key nor a # comment: "
		       "remove it, or " CURE_MAKE,
		       line->number, text->name);
}

static int
fail_damaged(const struct key_text *text, const struct line *line, const char *how)
{
	return wf_fail(EBADMSG, "the key on line %u of key file '%s' %s: " CURE_COPY, line->number,
		       text->name, how);
}

static int
check_word(const struct key_text *text, const struct line *line)
{
	if (!begins(line, FAMILY))
		return fail_foreign(text, line);
	if (!begins(line, PREFIX) && sum_is_right(line))
		return wf_fail(EPROTONOSUPPORT,
			       "the key on line %u of key file '%s' is newer than version 1, "
			       "which this release reads: upgrade Wharf",
			       line->number, text->name);
	if (line->length < WORD_CHARS)
		return fail_damaged(text, line, "is cut short");
	if (begins(line, PREFIX) && line->length > WORD_CHARS)
		return wf_fail(EBADMSG,
			       "more follows the key on line %u of key file '%s': "
			       "give each key a line, and begin a comment with #",
			       line->number, text->name);
	if (!sum_is_right(line) ||
	    PREFIX_CHARS + strspn(line->word + PREFIX_CHARS, DIGITS) != WORD_CHARS)
		return fail_damaged(text, line, "has been changed, as its checksum shows");
	return 0;
}

static int
keep(const struct key_text *text, const uint8_t key[KEY_BYTES], struct key_file *file)
{
	for (unsigned int i = 0; i < file->count; i++) {
		if (CRYPTO_memcmp(file->keys[i], key, KEY_BYTES) == 0)
			return 0;
	}
	if (file->count == KEY_FILE_KEYS)
		return wf_fail(EBADMSG,
			       "key file '%s' has more than two keys: "
			       "remove the oldest, which comes first",
			       text->name);
	memcpy(file->keys[file->count++], key, KEY_BYTES);
	return 0;
}

static int
take_line(const struct key_text *text, struct line *line, struct key_file *file)
{
	uint8_t key[KEY_BYTES];
	int result = check_word(text, line);

	if (result < 0)
		return result;
	line->word[WORD_CHARS - SUM_CHARS] = '\0';
	OPENSSL_hexstr2buf_ex(key, sizeof(key), NULL, line->word + PREFIX_CHARS, '\0');
	result = keep(text, key, file);
	explicit_bzero(key, sizeof(key));
	return result;
}

void
wf_key_text_init(struct key_text *text, const char *path)
{
	const size_t room = sizeof(text->name) - sizeof("...");
	size_t length = strlen(path);

	/* A key that is given in place of its file's name must not reach a log. */
	if (strcasestr(path, PREFIX) != NULL)
		memcpy(text->name, PREFIX "...", sizeof(PREFIX "..."));
	else if (length > room)
		snprintf(text->name, sizeof(text->name), "...%s", path + length - room);
	else
		memcpy(text->name, path, length + 1);
	text->length = 0;
}

int
wf_key_text_parse(const struct key_text *text, struct key_file *file)
{
	struct line line = {0};
	int result = 0;

	file->count = 0;
	if (text->length > KEY_TEXT_MAX)
		return wf_fail(EBADMSG,
			       "key file '%s' is larger than one can be, %d bytes: " CURE_MAKE,
			       text->name, KEY_TEXT_MAX);
	while (result == 0 && next_line(text, &line)) {
		if (line.length != 0)
			result = take_line(text, &line, file);
	}
	explicit_bzero(&line, sizeof(line));
	if (result == 0 && file->count == 0)
		return wf_fail(EBADMSG, "key file '%s' %s: " CURE_MAKE, text->name,
			       text->length == 0 ? "is empty" : "has no key in it");
	return result;
}

int
wf_key_text_append(struct key_text *text, const uint8_t key[KEY_BYTES])
{
	const char *ending = memchr(text->bytes, '\r', text->length) != NULL ? "\r\n" : "\n";
	bool unended = text->length != 0 && text->bytes[text->length - 1] != '\n';
	char *at = text->bytes + text->length;

	if (text->length + WORD_CHARS + (1 + unended) * strlen(ending) > KEY_TEXT_MAX)
		return wf_fail(EINVAL,
			       "key file '%s' would be larger than one can be, %d bytes: "
			       "shorten its comments",
			       text->name, KEY_TEXT_MAX);
	if (unended)
		at = stpcpy(at, ending);
	write_word(at, key);
	text->length = stpcpy(at + WORD_CHARS, ending) - text->bytes;
	return 0;
}

void
wf_key_text_remove(struct key_text *text, const uint8_t key[KEY_BYTES])
{
	char word[WORD_CHARS + 1];
	struct line line = {0};

	write_word(word, key);
	while (next_line(text, &line)) {
		size_t kept = line.word_end == line.end ? line.next : line.word_end;

		if (line.length != WORD_CHARS || CRYPTO_memcmp(line.word, word, WORD_CHARS) != 0)
			continue;
		memmove(text->bytes + line.start, text->bytes + kept, text->length - kept);
		text->length -= kept - line.start;
		line.next = line.start;
	}
	explicit_bzero(word, sizeof(word));
	explicit_bzero(&line, sizeof(line));
}
