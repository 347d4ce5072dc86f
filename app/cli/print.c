#include "print.h"

#include <stdio.h>
#include <string.h>

#include "escape.h"

static struct words
scale(double value, double step, const char *const *units)
{
	struct words words;

	for (; value >= step && units[1] != NULL; units++)
		value /= step;
	snprintf(words.text, sizeof(words.text), "%.*f %s", value != (double)(uint64_t)value, value,
		 *units);
	return words;
}

struct words
print_bytes(uint64_t bytes)
{
	return scale(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct words
print_span(double span_us)
{
	return scale(span_us, 1000, (const char *const[]){"us", "ms", "s", NULL});
}

struct short_name
print_name(const char *name)
{
	char start[WHARF_QUEUE_NAME_MAX + 1];
	char escaped[ESCAPED_NAME_MAX];
	struct short_name result;
	size_t length = strnlen(name, sizeof(result.text));

	for (;; length--) {
		snprintf(start, sizeof(start), "%.*s", (int)length, name);
		if (strlen(escape_name(start, escaped)) + sizeof("...") <= sizeof(result.text))
			break;
	}
	stpcpy(stpcpy(result.text, escaped), name[length] != '\0' ? "..." : "");
	return result;
}

static json_t *
hexadecimal(const uint8_t *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";
	char *text = malloc(2 * length + 1);
	json_t *string;

	if (text == NULL)
		return NULL;
	for (size_t i = 0; i < length; i++) {
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 15];
	}
	string = json_stringn_nocheck(text, 2 * length);
	free(text);
	return string;
}

json_t *
print_add_bytes(json_t *object, const char *key, const void *bytes, size_t length)
{
	json_t *value = json_stringn(bytes, length);
	char other_key[32];

	if (value == NULL) {
		snprintf(other_key, sizeof(other_key), "%s_hex", key);
		key = other_key;
		value = hexadecimal(bytes, length);
	}
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

int
print_json(json_t *object, struct fault *fault)
{
	char *line = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));

	json_decref(object);
	if (line == NULL)
		return fault_no_memory(fault);
	puts(line);
	free(line);
	return 0;
}
