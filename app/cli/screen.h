/* A terminal that is drawn on again and again, and is left as it was found. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include <stdbool.h>
#include <stdint.h>

enum screen_news {
	SCREEN_TIME_IS_UP,
	SCREEN_REDRAW,
	SCREEN_QUIT,
};

/* After interrupt_catch(). False, with nothing done, unless standard output is such a terminal. */
bool screen_open(void);
void screen_close(void);

/* Print between these. The first returns how many lines fit. */
unsigned int screen_begin(void);
void screen_end(void);

/* It also serves when the screen is not open. */
enum screen_news screen_wait(uint64_t until_us);

#endif
