/* What is answered, or refused, before any device is opened. */
#include "owner.h"

CLI_SUITE(usage);

Test(usage, each_command_has_help_with_examples)
{
	static const char *const commands[] = {
		"info",	      "ping",	    "queue",	 "queue create", "queue list",
		"queue stat", "queue peek", "queue set", "queue reset",	 "queue rm",
		"queue put",  "queue get",  "stat",	 "top",
	};
	const char *menus[] = {RUN(0, "$WHARF --help")->out, RUN(0, "$WHARF queue -h")->out};

	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		const char *space = strchr(commands[i], ' ');
		const char *help = RUN(0, "$WHARF %s --help", commands[i])->out;
		char text[64];

		snprintf(text, sizeof(text), "\n  %s ", space != NULL ? space + 1 : commands[i]);
		EXPECT_TEXT(menus[space != NULL], text);
		snprintf(text, sizeof(text), "Examples:\n  wharf %s", commands[i]);
		EXPECT_TEXT(help, text);
		for (const char *line = help; *line != '\0'; line += strcspn(line, "\n") + 1)
			cr_assert(strcspn(line, "\n") <= 80, "too wide: %s", line);
	}
	cr_assert_str_eq(RUN(0, "$WHARF queue put --json -V")->out, "wharf " WHARF_VERSION "\n");
}

Test(usage, each_mistake_has_its_own_line)
{
	static const char *const mistakes[][2] = {
		{"queue", "see wharf queue --help"},
		{"queue push 127.0.0.1:1/q", "no command 'push'"},
		{"queue --json list 127.0.0.1:1", "comes before any command"},
		{"queue get", "HOST:PORT/NAME is missing"},
		{"queue get 127.0.0.1:1", "'127.0.0.1:1' is not HOST:PORT/NAME"},
		{"queue get 127.0.0.1:1/", "is not HOST:PORT/NAME"},
		{"queue get /q", "is not HOST:PORT/NAME"},
		{"queue get 127.0.0.1:99999/q", "99999"},
		{"queue list 127.0.0.1:1/q", "is not HOST:PORT:"},
		{"queue rm 127.0.0.1:1/q 'a\nb'", "leave 'a\\x0ab' out"},
		{"queue get 127.0.0.1:1/q --count 0", "--count cannot be '0'"},
		{"queue get 127.0.0.1:1/q --timeout soon", "--timeout cannot be 'soon'"},
		{"queue get 127.0.0.1:1/q --depth 3", "no option '--depth'"},
		{"queue create 127.0.0.1:1/q --depth 0", "--depth cannot be '0'"},
		{"queue create 127.0.0.1:1/q --bytes", "--bytes needs a value"},
		{"queue set 127.0.0.1:1/q", "nothing to set"},
		{"queue set 127.0.0.1:1/q --mode drop", "wait or overwrite"},
		{"queue put 127.0.0.1:1/q --context $(printf %0257d 0)", "at most 256 bytes"},
		{"queue put 127.0.0.1:1/q --context-file /dev/zero", "at most 256 bytes"},
		{"queue put 127.0.0.1:1/q --context a --context-file b", "one context"},
		{"ping", "one HOST:PORT"},
		{"ping 127.0.0.1:1 127.0.0.1:2", "one HOST:PORT"},
		{"ping 127.0.0.1:1 --timeout 0", "a time above 0"},
		{"stat wharfd", "'wharfd' is not a PID"},
		{"top --interval 0", "--interval cannot be '0'"},
		{"info udp", "'udp' belongs to no option"},
	};

	for (size_t i = 0; i < RTE_DIM(mistakes); i++)
		cr_assert_str_empty(
			expect_fault(RUN(2, "$WHARF %s", mistakes[i][0]), mistakes[i][1])->out);
}
