/* Criterion's own main(), but for one thing: tests that need root are skipped without it. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#define EXIT_SKIPPED 77 /* As Meson knows it. */

int
main(int argc, char **argv)
{
	const char *link = getenv("TEST_LINK");
	struct criterion_test_set *tests;
	bool passed = true;

	if (((link != NULL && strcmp(link, "af_packet") == 0) || getenv("TEST_ROOT") != NULL) &&
	    unshare(CLONE_NEWNET) != 0) {
		perror("Skipped: these tests run in a network namespace, which needs root");
		return EXIT_SKIPPED;
	}
	tests = criterion_initialize();
	if (criterion_handle_args(argc, argv, true))
		passed = criterion_run_all_tests(tests);
	criterion_finalize(tests);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
