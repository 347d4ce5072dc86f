/* Reading a small file of text, however it was saved. */
#ifndef APP_TEXT_H
#define APP_TEXT_H

#include "fault.h"

/*
 * Reads a file or a pipe of fewer than `size` bytes into `room`. Returns its text, less a byte
 * order mark, or NULL. `kind` is what a fault calls it, such as "token file", and none quotes it.
 */
char *text_read(const char *path, const char *kind, char *room, size_t size, struct fault *fault);

/* Drops the blanks and line ends around `text`, in place. */
char *text_trim(char *text);

#endif
