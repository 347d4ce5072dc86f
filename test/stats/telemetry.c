/* With DPDK's own client. Each test's sockets are in its own folder. */
#include <signal.h>

#include <wharf/dpdk.h>

#include "owner.h"

CLI_SUITE(telemetry);

#define EAL "--no-huge --no-pci --no-shconf -m 64"

static void
keep_sockets_here(void)
{
	char *here = getcwd(NULL, 0);

	setenv("RUNTIME_DIRECTORY", here, 1);
	free(here);
}

/* Whether jq finds that true of the list of the answers. */
static bool
answers(const char *commands, const char *condition)
{
	struct program *run;

	file_write("commands", commands, strlen(commands));
	file_write("condition", condition, strlen(condition));
	run = RUN(0, "sh -c 'dpdk-telemetry.py <commands | jq -s \"map(.[])\" | jq -f condition'");
	cr_assert_str_empty(run->err);
	return strcmp(run->out, "true\n") == 0;
}

Test(telemetry, of_a_programs_own_eal)
{
	struct program *daemon;

	keep_sockets_here();
	daemon = start("$WHARFD " EAL " -- --dev udp --listen 127.0.0.1:0");
	await(daemon, "listening");
	cr_assert(answers(
		"/\n/wharf/device/list\n/wharf/device/stats,1\n/wharf/loop/stats\n"
		"/wharf/loop/list,1\n/wharf/loop/list,2\n/wharf/peer/list\n"
		"/wharf/loop/stats,1\n/wharf/loop/stats,x\n/help,/wharf/cq/stats\n",
		"(.[0] | map(select(startswith(\"/wharf/\"))) | length) == 14 and "
		".[1] == [1] and .[2].loops == 1 and .[2].state_bytes == 0 and "
		"(.[3].name | startswith(\"127.0.0.1:\")) and .[3].parent == 1 and "
		".[4] == [.[3].id] and .[5:9] == [[], [], null, null] and (.[9] | length) == 1"));
	kill(daemon->pid, SIGTERM);
	finish(daemon, 0);
}

static int
find_entry(const struct wharf_stats_row *row, void *id)
{
	*(uint64_t *)id = row->id;
	return strcmp(row->kind, "queue") == 0 && row->figures[0].value == 1;
}

Test(telemetry, of_a_private_eal_with_names_that_stay_text)
{
	char name[WHARF_QUEUE_NAME_MAX + 1] = "\"\\\xff\n\xc3\xa9";
	char commands[100];
	uint64_t id;

	keep_sockets_here();
	OK(wharf_eal_start(&(struct wharf_eal_options){.size = sizeof(struct wharf_eal_options),
						       .arguments = EAL " --telemetry"}));
	for (size_t i = strlen(name); i < WHARF_QUEUE_NAME_MAX; i++)
		name[i] = i % 2 == 0 ? 'z' : '\t';
	owner_make(name, (struct wharf_queue_options){0});
	feed(TEXT("entry"));
	UNTIL(OK(wharf_stats_list(0, find_entry, &id)) == 1);
	snprintf(commands, sizeof(commands), "/wharf/queue/stats,%lu\n/wharf/owner/stats\n", id);
	cr_assert(answers(
		commands,
		".[0].bytes == 5 and .[0].parent == .[1].id and .[1].clients == 1 and "
		"(.[0].name | startswith(\"\\\"\\\\x5c\\\\xff\\\\x0a\\\\xc3\\\\xa9z\\\\x09\") "
		"and endswith(\"...\"))"));
}
