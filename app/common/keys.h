/* The key file, for a program that reads it more than once. */
#ifndef APP_KEYS_H
#define APP_KEYS_H

#include <limits.h>

#include "fault.h"

#define KEYS_COPY_NAME_MAX 32

/* A pipe can be read only once. If `path` is one, this returns 1 and names a copy in memory. */
int keys_copy_pipe(const char *path, char name[KEYS_COPY_NAME_MAX], struct fault *fault);

/* From --key, or else from --dev, either of which may be NULL. NULL if there is none. */
const char *keys_find_file(const char *key, const char *spec, char room[PATH_MAX]);

#endif
