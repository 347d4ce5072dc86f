/* What wharf/wharf.h promises of every function that returns -errno, tried on each of them. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wharf/dpdk.h>
#include <wharf/raw.h>
#include <wharf/wharf.h>

#include <criterion/criterion.h>

#include "check.h"

TestSuite(uniform, .timeout = 180);

/* Each argument is zero. */
#define FUNCTION(name, arguments, ...)                                                             \
	static int call_##name(void)                                                               \
	{                                                                                          \
		__VA_ARGS__ return name arguments;                                                 \
	}
#include "functions.inc"
#undef FUNCTION

static const struct function {
	const char *name;
	int (*call)(void);
} functions[] = {
#define FUNCTION(name, ...) {#name, call_##name},
#include "functions.inc"
};

static bool
ends_with(const char *name, const char *end)
{
	return strlen(name) > strlen(end) && strcmp(strchr(name, '\0') - strlen(end), end) == 0;
}

static bool
frees_its_object(const char *name)
{
	return ends_with(name, "_close") || ends_with(name, "_stop") || ends_with(name, "_free") ||
	       ends_with(name, "_deregister") || ends_with(name, "_detach");
}

/* It has no pointer that must be there. */
static bool
is_exception(const char *name)
{
	return strcmp(name, "wharf_atomic_query") == 0 || strcmp(name, "wharf_eal_start") == 0 ||
	       strcmp(name, "wharf_config_load") == 0 || strcmp(name, "wharf_config_ignore") == 0;
}

static void
check_each(int code, const char *words)
{
	REACHED(RTE_DIM(functions), 100);
	for (const struct function *each = functions; each < &functions[RTE_DIM(functions)];
	     each++) {
		if (frees_its_object(each->name))
			CHECK(each->call() == 0, "%s refuses NULL", each->name);
		else if (!is_exception(each->name))
			check_refused(HERE, each->name, (check_forget(), each->call()), code,
				      words);
	}
}

Test(uniform, null_is_refused_by_name_but_can_be_freed)
{
	check_each(EINVAL, "must not be NULL");
}

Test(uniform, child_of_a_fork_is_refused_before_anything_else)
{
	pid_t child;
	int status;

	OK(wharf_eal_start(NULL));
	child = fork();
	if (child == 0) {
		check_each(ECHILD, "fork");
		_exit(EXIT_SUCCESS);
	}
	cr_assert(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}
