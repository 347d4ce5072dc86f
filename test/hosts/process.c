#include "process.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

#include "bytes.h"
#include "job.h"

#define NOBODY	      65534
#define PROCESSES_MAX 4
#define ECHO_SIDES    4
#define ECHO_DEPTH    64

/* A fork has its parent's addresses, so functions and constant strings go as pointers. */
struct order {
	process_function *function;
	_Alignas(max_align_t) uint8_t argument[1024];
};

static struct process processes[PROCESSES_MAX];
static unsigned int process_count;

/* Each job is a receive and a send by turns. */
static struct {
	struct side *side;
	struct job jobs[ECHO_DEPTH];
} echoes[ECHO_SIDES];
static unsigned int echo_count;
static wharf_peer_t last_sender;

static void
echo_receive(struct job *job, struct side *side, void *buffer)
{
	OK(job_try(job, side,
		   (struct wharf_request){
			   .op = WHARF_OP_RECEIVE, .buffer = buffer, .length = ECHO_BYTES}));
}

void
echo_start(struct side *side)
{
	uint8_t *buffers = zeroed(ECHO_DEPTH * ECHO_BYTES);

	CHECK(echo_count < ECHO_SIDES, "too many sides echo");
	echoes[echo_count].side = side;
	for (size_t i = 0; i < ECHO_DEPTH; i++)
		echo_receive(&echoes[echo_count].jobs[i], side, buffers + i * ECHO_BYTES);
	echo_count++;
}

void
echo_stop(void *unused __rte_unused)
{
	if (echo_count == 0)
		return;
	sides_close_all();
	OK(wharf_device_close(echoes[0].side->device));
	echo_count = 0;
}

wharf_peer_t
echo_last_sender(void)
{
	return last_sender;
}

static void
echo_advance(struct job *job)
{
	if (job->request.op == WHARF_OP_SEND || job->completion.status != WHARF_STATUS_OK) {
		echo_receive(job, job->side, job->request.buffer);
		return;
	}
	last_sender = job->completion.peer;
	OK(job_try(job, job->side,
		   (struct wharf_request){.op = WHARF_OP_SEND,
					  .peer = last_sender,
					  .buffer = job->request.buffer,
					  .length = job->completion.length}));
}

static void
echo_until_readable(int socket)
{
	struct pollfd waits[1 + ECHO_SIDES] = {{.fd = socket, .events = POLLIN}};

	while (waits[0].revents == 0) {
		for (unsigned int i = 0; i < echo_count; i++) {
			struct wharf_cq *cq = echoes[i].side->cq;

			jobs_collect(cq);
			for (size_t j = 0; j < ECHO_DEPTH; j++)
				if (echoes[i].jobs[j].done)
					echo_advance(&echoes[i].jobs[j]);
			waits[1 + i] = (struct pollfd){.fd = OK(wharf_cq_fd(cq)), .events = POLLIN};
			OK(wharf_cq_arm(cq, 0));
		}
		CHECK(poll(waits, 1 + echo_count, -1) > 0, "poll: %s", strerror(errno));
	}
}

static _Noreturn void
obey(int socket)
{
	for (;;) {
		struct order order;
		ssize_t size;

		echo_until_readable(socket);
		size = read(socket, &order, sizeof(order));
		if (size <= 0)
			break;
		order.function(order.argument);
		CHECK(write(socket, &order, size) == size, "the test has gone");
	}
	echo_stop(NULL);
	_exit(EXIT_SUCCESS);
}

struct process *
process_fork(enum host host)
{
	struct process *process = &processes[process_count];
	int sockets[2];

	CHECK(process_count++ < PROCESSES_MAX, "too many processes");
	CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0, "socketpair: %s",
	      strerror(errno));
	*process = (struct process){fork(), sockets[0]};
	CHECK(process->pid >= 0, "fork: %s", strerror(errno));
	if (process->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(sockets[0]);
		host_enter(host);
		obey(sockets[1]);
	}
	close(sockets[1]);
	return process;
}

void
processes_finish(void)
{
	for (unsigned int i = 0; i < process_count; i++)
		shutdown(processes[i].socket, SHUT_WR);
	for (unsigned int i = 0; i < process_count; i++) {
		int status = 0;

		CHECK(processes[i].pid == 0 || waitpid(processes[i].pid, &status, 0) > 0,
		      "waitpid: %s", strerror(errno));
		CHECK(status == 0, "process %u ended with status %#x", i, status);
	}
}

void
process_begin(struct process *process, process_function *function, const void *argument,
	      size_t size)
{
	struct order order = {.function = function};

	CHECK(size <= sizeof(order.argument), "an argument of %zu bytes", size);
	if (size > 0)
		memcpy(order.argument, argument, size);
	CHECK(write(process->socket, &order, offsetof(struct order, argument) + size) > 0,
	      "the process has gone");
}

void
process_await(struct process *process, void *argument, size_t size)
{
	struct pollfd answer = {.fd = process->socket, .events = POLLIN};
	struct order order;

	EVENTUALLY(poll(&answer, 1, 1) > 0);
	CHECK(read(process->socket, &order, sizeof(order)) > 0, "the process has gone");
	if (size > 0)
		memcpy(argument, order.argument, size);
}

void
process_call(struct process *process, process_function *function, void *argument, size_t size)
{
	process_begin(process, function, argument, size);
	process_await(process, argument, size);
}

static void
process_signal(const struct process *process, int number, int change)
{
	CHECK(process->pid > 0 && kill(process->pid, number) == 0 &&
		      waitpid(process->pid, NULL, change) == process->pid,
	      "signal %d: %s", number, strerror(errno));
}

void
process_kill(struct process *process)
{
	process_signal(process, SIGKILL, 0);
	process->pid = 0;
}

void
process_stop(struct process *process)
{
	process_signal(process, SIGSTOP, WUNTRACED);
}

void
process_continue(struct process *process)
{
	process_signal(process, SIGCONT, WCONTINUED);
}

void
become_nobody(void *unused __rte_unused)
{
	CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0,
	      "giving up root: %s", strerror(errno));
	/* A change of user undoes both. LeakSanitizer needs the first. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void
read_stats(void *stats)
{
	*(struct wharf_loop_stats *)stats = side_stats(server);
}

struct wharf_loop_stats
server_stats(struct process *process)
{
	struct wharf_loop_stats stats = {0};

	CALL(process, read_stats, &stats);
	return stats;
}
