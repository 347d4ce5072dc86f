/* Why something failed, carried up to whoever prints it. */
#ifndef APP_FAULT_H
#define APP_FAULT_H

#include <stdlib.h>

#include "config/mistake.h"

#define EXIT_USAGE 2

/* Each program defines it. */
extern const char program_name[];

struct fault {
	int status;	/* For exit(): 0 while all is well. */
	char text[512]; /* Any of the library's sentences fits, so no cure is cut. */
};

/* Keeps the first fault, since later ones follow from it. Returns -1. */
__attribute__((cold, format(printf, 3, 4))) int fault_set(struct fault *fault, int status,
							  const char *format, ...);

/* Takes the library's own sentence. Returns -1. */
__attribute__((cold)) int fault_from_wharf(struct fault *fault);

/* As fault_from_wharf(), for a call whose arguments the user typed. */
int fault_from_input(struct fault *fault, int error);

/* Passes the mistake on, if it is one, and then returns -1. */
int fault_from_mistake(struct fault *fault, const struct mistake *mistake);

/* Returns -1. */
__attribute__((cold)) int fault_no_memory(struct fault *fault);

/* Passes `cause` on, if it is one. Returns -1 if `fault` is then set. */
int fault_adopt(struct fault *fault, const struct fault *cause);

/* Flushes standard output. Returns -1 if any of it was not written. */
int fault_flush_output(struct fault *fault);

/* Prints the fault, if there is one, and returns its status. */
int fault_print(const struct fault *fault);

#endif
