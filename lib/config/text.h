/* Reading a small file of text, however it was saved. */
#ifndef WHARF_CONFIG_TEXT_H
#define WHARF_CONFIG_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "config/mistake.h"

/*
 * Reads a file or a pipe of fewer than `size` bytes into `room`. Returns its text, less a byte
 * order mark, or NULL. `kind` is what a mistake calls it, such as "token file", and none quotes it.
 */
char *wf_text_read(const char *path, const char *kind, char *room, size_t size,
		   struct mistake *mistake);

/* Drops the blanks and line ends around `text`, in place. */
char *wf_text_trim(char *text);

/* The bytes of the first character. 0 if it is a control, turns or hides text, or is not UTF-8. */
size_t wf_text_safe_length(const char *text, size_t left);

/* Whether every character has such a length. */
bool wf_text_is_printable(const char *text);

#endif
