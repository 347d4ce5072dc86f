/* Wharf as a guest in somebody's process: with an EAL of its own, or with the host's. */
#include <dirent.h>
#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_memory.h>

#include <wharf/dpdk.h>

#include "fixture.h"

SUITE(eal);

struct process_state {
	cpu_set_t affinity;
	bool blocked[NSIG];
	void (*handlers[NSIG])(int);
	const char *optarg;
	int optind;
	int opterr;
	int optopt;
};

static struct process_state *
process_state(void)
{
	struct process_state *state = zeroed(sizeof(*state));
	struct sigaction action;
	sigset_t mask;

	cr_assert_eq(sched_getaffinity(0, sizeof(state->affinity), &state->affinity), 0);
	cr_assert_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
	for (int number = 1; number < NSIG; number++) {
		state->blocked[number] = sigismember(&mask, number) == 1;
		if (sigaction(number, NULL, &action) == 0)
			state->handlers[number] = action.sa_handler;
	}
	state->optarg = optarg;
	state->optind = optind;
	state->opterr = opterr;
	state->optopt = optopt;
	return state;
}

Test(eal, private_one_leaves_the_process_as_it_was)
{
	char *arguments[] = {(char[]){"host"}, (char[]){"-a1"}, (char[]){"-b"}, NULL};
	struct process_state *before;

	cr_assert_eq(getopt(3, arguments, "a:b"), 'a');
	before = process_state();
	START();
	EXCHANGE(client, server, 8);
	SAME(process_state(), before, sizeof(*before));
	cr_assert_eq(getopt(3, arguments, "a:b"), 'b');
}

Test(eal, private_one_prints_nothing_even_when_a_port_fails)
{
	int output = memfd_create("output", 0);
	int error = dup(STDERR_FILENO);
	struct wharf_device *device;
	int result;

	cr_assert(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
	START();
	EXCHANGE(client, server, 8);
	result = wharf_device_open("ethdev,ip=" SERVER_IP ",vdev=[net_pigeon0]", NULL, &device);
	fixture_stop();
	fflush(NULL);
	dup2(error, STDERR_FILENO);
	cr_assert_lt(result, 0);
	cr_assert_eq(lseek(output, 0, SEEK_END), 0);
}

#define START_EAL(...)                                                                             \
	wharf_eal_start(&(struct wharf_eal_options){sizeof(struct wharf_eal_options), __VA_ARGS__})

Test(eal, private_one_starts_once_with_the_memory_asked_for)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_device *device;

	/* Discovery must not have started it with the default. */
	OK(wharf_device_discover(0, &info));
	OK(wharf_device_open("sim,memory=96M,ip=" SERVER_IP, NULL, &device));
	OK(wharf_eal_start(NULL));
	cr_assert_eq(rte_eal_get_physmem_size(), 96 * MIB);
	cr_assert_not(rte_eal_has_hugepages() || rte_eal_has_pci());
	OK(wharf_device_close(device));
}

Test(eal, failed_start_is_reported_every_time)
{
	struct rlimit files;

	REFUSED(START_EAL(.memory_bytes = 1), EINVAL, "memory");
	REFUSED(START_EAL(.memory_bytes = 64 * MIB, .arguments = "--no-huge"), EINVAL, "both");
	REFUSED(START_EAL(.memory_bytes = UINT64_MAX), EINVAL, "memory");

	/* EAL cannot start without opening files. */
	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}), 0);
	REFUSED(wharf_eal_start(NULL), EIO, "EAL");
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
	REFUSED(wharf_eal_start(NULL), EIO, "EAL");
}

#define SMALL "--no-huge --no-pci --no-shconf"

/* Returns what it did, having checked that the program's own line is all that was printed. */
static int
start_unheard(const char *arguments)
{
	int output = memfd_create("output", 0);
	int saved = dup(STDOUT_FILENO);
	int result;

	cr_assert_geq(dup2(output, STDOUT_FILENO), 0);
	result = START_EAL(.arguments = arguments);
	printf("mine\n");
	fflush(stdout);
	dup2(saved, STDOUT_FILENO);
	cr_assert_eq(lseek(output, 0, SEEK_END), strlen("mine\n"));
	cr_assert_eq(fileno(stdout), STDOUT_FILENO);
	close(output);
	close(saved);
	return result;
}

Test(eal, arguments_are_used_and_leave_the_process_as_it_was)
{
	struct process_state *before = process_state();
	struct wharf_device *device;

	OK(start_unheard("  " SMALL "\t--vdev=net_null7 "));
	SAME(process_state(), before, sizeof(*before));
	cr_assert_eq(rte_lcore_count(), 1);
	cr_assert_eq(rte_eal_get_physmem_size(), 256 * MIB);
	OK(wharf_device_open("ethdev,port=net_null7,ip=" SERVER_IP, NULL, &device));
	OK(wharf_device_close(device));
	OK(START_EAL(.arguments = "--help"));
}

Test(eal, arguments_that_would_end_or_hang_the_program_are_refused_and_cost_no_try)
{
	static const char *const helps[] = {
		"-h", "-vh", "--he", "--no-pci --help", "--log-level=help", "--log help"};
	char line[128];

	for (size_t i = 0; i < RTE_DIM(helps); i++)
		REFUSED(start_unheard(helps[i]), EINVAL, "help");
	REFUSED(start_unheard(SMALL " --proc-type=secondary"), EINVAL, "primary");
	snprintf(line, sizeof(line), SMALL " -m 48 --lcores (0,1)@%d", sched_getcpu());
	OK(start_unheard(line));
	cr_assert_eq(rte_lcore_count(), 2);
	cr_assert_eq(rte_eal_get_physmem_size(), 48 * MIB);
}

Test(eal, unknown_argument_prints_no_usage)
{
	REFUSED(start_unheard(SMALL " --pigeon"), EINVAL, "--pigeon");
	REFUSED(wharf_eal_start(NULL), EINVAL, "--pigeon");
}

Test(eal, wrong_value_gives_eals_reason)
{
	REFUSED(start_unheard(SMALL " -n 0"), EINVAL, "invalid channel number");
}

Test(eal, stray_word_is_not_ignored)
{
	REFUSED(start_unheard("0000:03:00.0 " SMALL), EINVAL, "\"0000:03:00.0\" is not an option");
}

Test(eal, no_thread_of_wharfs_takes_the_hosts_signals)
{
	struct timespec patience = {.tv_sec = PATIENCE_US / SECOND_US};
	struct wharf_lcore *lcore;
	sigset_t signals;
	int status;
	pid_t child = fork();

	/* In a child, which has none of Criterion's threads. */
	if (child == 0) {
		START();
		OK(wharf_lcore_start(NULL, &lcore));
		EXCHANGE(client, server, 8);
		sigemptyset(&signals);
		sigaddset(&signals, SIGUSR1);
		pthread_sigmask(SIG_BLOCK, &signals, NULL);
		/* Any thread that has not blocked this takes it, which ends the process. */
		kill(getpid(), SIGUSR1);
		_exit(sigtimedwait(&signals, NULL, &patience) != SIGUSR1);
	}
	cr_assert(child > 0 && waitpid(child, &status, 0) == child);
	cr_assert_eq(status, 0);
}

static int
count_threads_pinned_to(int cpu)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *task;
	int count = 0;

	CHECK(tasks != NULL, "/proc is not mounted");
	while ((task = readdir(tasks)) != NULL) {
		pid_t thread = strtol(task->d_name, NULL, 10);
		cpu_set_t cpus;

		count += thread > 0 && sched_getaffinity(thread, sizeof(cpus), &cpus) == 0 &&
			 CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus);
	}
	closedir(tasks);
	return count;
}

Test(eal, pinned_lcore_runs_on_that_cpu_alone)
{
	struct wharf_lcore_options options = {
		.size = sizeof(options), .flags = WHARF_LCORE_PIN, .core = sched_getcpu()};
	struct wharf_lcore *lcore;
	int before;

	OK(wharf_eal_start(NULL));
	before = count_threads_pinned_to(options.core);
	OK(wharf_lcore_start(&options, &lcore));
	cr_assert_eq(count_threads_pinned_to(options.core), before + 1);
	OK(wharf_lcore_stop(lcore, NULL));
}

/* With a main lcore and one worker, which share a CPU so that any machine will do. */
static void
start_the_hosts_eal(void)
{
	static char line[160];
	char *arguments[16];
	int count = 0;

	snprintf(line, sizeof(line),
		 "host --no-huge -m 200 --no-shconf --no-pci --no-telemetry --log-level=*:error "
		 "--lcores=(0,1)@%d",
		 sched_getcpu());
	for (char *rest = line; rest != NULL;)
		arguments[count++] = strsep(&rest, " ");
	arguments[count] = NULL;
	cr_assert_geq(rte_eal_init(count, arguments), 0);
}

Test(eal, hosts_that_failed_half_way_is_an_error)
{
	char words[][16] = {"host", "--no-huge", "--no-shconf", "--no-pci", "-d/no/such.so"};
	char *arguments[] = {words[0], words[1], words[2], words[3], words[4], NULL};
	struct wharf_device *device;

	cr_assert_lt(rte_eal_init(RTE_DIM(words), arguments), 0);
	REFUSED(wharf_device_open("sim", NULL, &device), EIO, "rte_eal_init");
}

static int
run_on_the_worker(void *unused)
{
	RTE_SET_USED(unused);
	return rte_lcore_id();
}

Test(eal, hosts_is_used_and_its_worker_borrowed)
{
	struct wharf_lcore_options options = {.size = sizeof(options), .flags = WHARF_LCORE_EAL};
	struct wharf_lcore *second;
	struct wharf_lcore *lcore;

	start_the_hosts_eal();
	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	cr_assert_eq(rte_eal_get_physmem_size(), 200 * MIB);
	REFUSED(wharf_lcore_start(&options, &lcore), EINVAL, "worker");
	options.core = 1;
	OK(wharf_lcore_start(&options, &lcore));
	REFUSED(wharf_lcore_start(&options, &second), EBUSY, "running");

	OK(wharf_loop_move(server->loop, lcore));
	EXCHANGE(client, server, PULLED_BYTES);
	OK(wharf_lcore_stop(lcore, NULL));

	cr_assert_eq(rte_eal_remote_launch(run_on_the_worker, NULL, 1), 0);
	cr_assert_eq(rte_eal_wait_lcore(1), 1);
	fixture_stop();
	cr_assert_eq(rte_eal_cleanup(), 0);
}
