#include "arguments.h"

#include <stdio.h>
#include <string.h>

#include <wharf/base.h>

#include "fault.h"

int
arguments_divider(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--") == 0)
			return i;
	return 0;
}

void
arguments_print_version(void)
{
	printf("%s %s\n", program_name, wharf_version());
}
