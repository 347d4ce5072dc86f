#include "notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTES_SHOWN 8

static FILE *stream;
static char *text;
static size_t size;
static unsigned int packets;
static bool is_private;

void
notes_begin(void)
{
	stream = open_memstream(&text, &size);
	packets = 0;
}

char *
notes_end(void)
{
	char *kept;

	fputc('\n', stream);
	fclose(stream);
	kept = memcpy(zeroed(size), text + 1, size - 1);
	free(text);
	return kept;
}

void
notes_go_private(void)
{
	is_private = true;
	fputs("\n*", stream);
}

char *
notes_shared(const char *notes)
{
	char *shared = zeroed(strlen(notes) + 1);
	char *to = shared;

	for (size_t length; *notes != '\0'; notes += length) {
		length = strcspn(notes, "\n") + 1;
		if (*notes != '*')
			to = mempcpy(to, notes, length);
	}
	return shared;
}

void
note_word(const char *field, const char *word)
{
	if (strcmp(field, "type") == 0) {
		is_private = false;
		fprintf(stream, "\n%u", ++packets);
	} else if (strcmp(field, "frame") == 0 || strcmp(field, "parameter") == 0 ||
		   strcmp(field, "constant") == 0) {
		fputs(is_private ? "\n*  " : "\n   ", stream);
	} else if (strcmp(field, "queue.size") == 0) {
		fputs("\n     ", stream);
	}
	fprintf(stream, " %s=%s", field, word);
}

void
note_flag(const char *name)
{
	fprintf(stream, " %s", name);
}

void
note_number(const char *field, uint64_t value)
{
	char word[24];

	snprintf(word, sizeof(word), value <= UINT16_MAX ? "%" PRIu64 : "%#" PRIx64, value);
	note_word(field, word);
}

void
note_bytes(const char *field, const void *bytes, size_t length)
{
	if (length == 0)
		return;
	note_word(field, "");
	for (size_t i = 0; i < RTE_MIN(length, (size_t)BYTES_SHOWN); i++)
		fprintf(stream, "%02x", ((const uint8_t *)bytes)[i]);
	fprintf(stream, "/%zu", length);
}
