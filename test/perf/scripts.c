/* The example, and the demo's failure. CI runs the whole demo as a step of its own. */
#include "program.h"

SUITE(scripts);

Test(scripts, hello_writes_its_greeting_in_at_most_40_lines)
{
	cr_assert_str_eq(RUN(0, "$BUILD/app/hello")->out, "Hello, remote memory\n");
	cr_assert(strtol(RUN(0, "wc -l $SOURCE/app/examples/hello.c")->out, NULL, 10) <= 40);
}

Test(scripts, the_readme_shows_hello_as_it_is)
{
	EXPECT_TEXT(RUN(0, "cat $SOURCE/README.md")->out,
		    RUN(0, "cat $SOURCE/app/examples/hello.c")->out);
}

Test(scripts, the_demo_fails_when_a_test_does)
{
	struct program *run = RUN(1, "FAULT=repeat $SOURCE/app/perf/demo.sh $FAULTY_PERF");

	EXPECT_TEXT(run->err, "demo: this failed");
}
