/* --capture, and the dissector on what the programs record. */
#include <signal.h>

#include "program.h"

#define TSHARK                                                                                     \
	"tshark -X lua_script:$SOURCE/app/wireshark/wharf.lua -o udp.try_heuristic_first:TRUE"

TestSuite(capturing, .init = scratch_enter, .fini = scratch_leave, .timeout = 240);

Test(capturing, tshark_follows_a_server_through_a_fifo)
{
	struct program *reader;
	struct program *server;
	char port[8];

	RUN(0, "mkfifo live");
	reader = start(TSHARK " -l -r live -T fields -e udp.stream -e ip.src -e _ws.col.Info");
	server = start("$PERF --dev udp --listen 127.0.0.1:0 --capture live");
	await(server, "\n");
	cr_assert(sscanf(server->out, "listening on %*[^:]:%7[0-9]", port) == 1, "%s", server->err);
	RUN(0, "$WHARF ping --dev udp 127.0.0.1:%s --capture ping", port);
	await(reader, "0\t127.0.0.1\tCLOSE");
	kill(server->pid, SIGINT);
	cr_assert_str_empty(finish(server, 0)->err);
	EXPECT_TEXT(finish(reader, 0)->out, "0\t127.0.0.1\tRESET");
	EXPECT_TEXT(RUN(0, TSHARK " -r ping")->out, "CLOSE");
}

Test(capturing, packets_that_were_left_out_are_reported_once)
{
	struct program *run = RUN(0, "$PERF --count 100 --json --capture both --capture-limit 4K");

	expect_counts(run, 1, 100);
	expect_error(run, "the capture both lacks");
}
