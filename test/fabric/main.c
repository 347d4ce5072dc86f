/* Benchmarks on a simulated data-centre fabric: see docs/simulator.md. */
#include <stdlib.h>

#include "fabric.h"

static const struct {
	const char *name;
	bool (*run)(void);
} scenarios[] = {
	{"incast", incast},	    {"priority", priority}, {"idle", idle},
	{"all-to-all", all_to_all}, {"path", path},	    {"clients", clients},
};

int
main(int count, char **arguments)
{
	for (size_t i = 0; i < RTE_DIM(scenarios) && count > 1; i++) {
		bool passed;

		if (strcmp(arguments[1], scenarios[i].name) != 0)
			continue;
		options_take(count - 2, arguments + 2);
		passed = scenarios[i].run();
		fflush(stdout);
		fabric_close();
		return passed ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	fputs("Usage: fabric SCENARIO [help | KEY=VALUE...]\nScenarios:", stderr);
	for (size_t i = 0; i < RTE_DIM(scenarios); i++)
		fprintf(stderr, " %s", scenarios[i].name);
	fputs("\n", stderr);
	return EXIT_USAGE;
}
