/* For the library's reader. A field's place and width come from the library's own struct. */
#ifndef TEST_FIELDS_H
#define TEST_FIELDS_H

#include <string.h>

#include "notes.h"
#include "queue/letter.h"
#include "transport/wire.h"

#define VALUE(member)	      little_endian(&(member), sizeof(member))
#define NUMBER(field, member) note_number(field, VALUE(member))
#define NAMED(field, member)  note_named(field, VALUE(member))
#define BYTES(field, member)  note_bytes(field, &(member), sizeof(member))

/* Declares `name`, and reads that struct for it. */
#define TAKE(reader, type, name) const struct type *name = take(reader, sizeof(struct type))

static inline uint64_t
little_endian(const void *bytes, size_t size)
{
	rte_le64_t value = 0;

	memcpy(&value, bytes, size);
	return le64(value);
}

static inline const void *
take(struct reader *reader, size_t size)
{
	const void *bytes = wf_reader_take(reader, size);

	CHECK(bytes != NULL, "the library wants %zu bytes that are not there", size);
	return bytes;
}

static inline void
note_rest(const char *field, struct reader *reader)
{
	note_bytes(field, reader->at, wf_reader_left(reader));
	reader->at = reader->end;
}

#endif
