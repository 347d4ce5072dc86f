/* A token file: one line of text. A byte order mark, and blanks around it, are no part of it. */
#ifndef APP_TOKEN_H
#define APP_TOKEN_H

#include "fault.h"

#define TOKEN_MAX 1024

struct token {
	const char *text; /* In `room`, or NULL for none. */
	char room[4 * TOKEN_MAX];
};

/* A `path` that is NULL gives no token. It may be a pipe. No fault quotes what it holds. */
int token_read(struct token *token, const char *path, struct fault *fault);

void token_wipe(struct token *token);

#endif
