/* Printing a name that a stranger may have chosen. */
#ifndef APP_ESCAPE_H
#define APP_ESCAPE_H

#include <wharf/queue.h>

#define ESCAPED_NAME_MAX (4 * WHARF_QUEUE_NAME_MAX + 1)

/*
 * Returns `text`, which is valid UTF-8 and one line. A backslash is doubled, and \xNN stands for
 * each byte of a control, of a mark that turns or hides text, and of what is not UTF-8. Of a name
 * that no queue could have, it takes the start.
 */
const char *escape_name(const char *name, char text[ESCAPED_NAME_MAX]);

#endif
