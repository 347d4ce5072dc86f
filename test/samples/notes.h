/*
 * What a recording means, as text: NAME=VALUE for each field, under the dissector's names. Two
 * readers write it, and share nothing else. One is the library, and the other is tshark.
 *
 * A line that begins with `*` is the library's alone, since it needs the key or earlier packets.
 */
#ifndef TEST_NOTES_H
#define TEST_NOTES_H

#include <stdio.h>

#include "recording.h"

/* notes.c */

void notes_begin(void);
/* They last as bytes.h's memory does. */
char *notes_end(void);
/* What follows is the library's alone, until the next packet. */
void notes_go_private(void);
char *notes_shared(const char *notes);

void note_word(const char *field, const char *word);
void note_flag(const char *name);
void note_number(const char *field, uint64_t value);
/* Nothing, if there are none. */
void note_bytes(const char *field, const void *bytes, size_t length);

/* names.c: these two look the value up among the library's constants. */

void note_named(const char *field, uint64_t value);
void note_flags(const char *field, uint64_t bits);
/* Every name and number that another implementation must share, a line each. */
void note_constants(void);

/* packets.c and letters.c */

char *library_reads(const char *path);

struct reader;
/* A request's stream, from which it takes whatever is the queue protocol's. */
void note_letter(uint8_t op, uint32_t source, uint32_t destination, struct reader *stream);

/* tshark.c */

char *tshark_reads(const char *path);
/* Its output, with more arguments. It must succeed. */
char *tshark_run(const char *path, const char *arguments);

#endif
