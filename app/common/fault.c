#include "fault.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include <wharf/base.h>

int
fault_set(struct fault *fault, int status, const char *format, ...)
{
	va_list arguments;

	if (fault->status != 0)
		return -1;
	fault->status = status;
	va_start(arguments, format);
	vsnprintf(fault->text, sizeof(fault->text), format, arguments);
	va_end(arguments);
	/* It may quote the user's text, and must stay one line. */
	for (char *c = fault->text; *c != '\0'; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	return -1;
}

int
fault_from_wharf(struct fault *fault)
{
	return fault_set(fault, EXIT_FAILURE, "%s", wharf_error());
}

int
fault_from_input(struct fault *fault, int error)
{
	return fault_set(fault, error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s", wharf_error());
}

int
fault_from_mistake(struct fault *fault, const struct mistake *mistake)
{
	if (mistake->error == 0)
		return 0;
	return fault_set(fault, mistake->error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s",
			 mistake->text);
}

int
fault_no_memory(struct fault *fault)
{
	struct mistake mistake;

	wf_mistake_memory(&mistake);
	return fault_set(fault, EXIT_FAILURE, "%s", mistake.text);
}

int
fault_adopt(struct fault *fault, const struct fault *cause)
{
	if (fault->status == 0)
		*fault = *cause;
	return fault->status == 0 ? 0 : -1;
}

int
fault_flush_output(struct fault *fault)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return fault_set(fault, EXIT_FAILURE,
				 "the output was not written: check standard output");
	return 0;
}

int
fault_print(const struct fault *fault)
{
	if (fault->status != 0)
		fprintf(stderr, "%s: %s\n", program_name, fault->text);
	return fault->status;
}
