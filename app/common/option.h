/* Printing from a table of options. */
#ifndef APP_OPTION_H
#define APP_OPTION_H

#include "config/option.h"

/* "NAME = VALUE" for each, in bytes and seconds, less those that hold nothing. */
void option_print_values(const struct option_row *rows, const void *values);

void option_print_help(const struct option_row *row);

#endif
