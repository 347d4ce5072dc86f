#include "interrupt.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#include "moment.h"

static pthread_t main_thread;
/* Readable from the signal on, so one that comes just before a poll still ends it. */
static int bell = -1;
static struct wharf_queue_client *_Atomic aimed_client;
static struct wharf_cq *_Atomic aimed_cq;

static void
end_waits(void)
{
	/* EAL's threads block no signal, and the main one could be closing what is aimed at. */
	if (!pthread_equal(pthread_self(), main_thread)) {
		pthread_kill(main_thread, SIGINT);
		return;
	}
	eventfd_write(bell, 1);
	if (aimed_client != NULL)
		wharf_queue_client_interrupt(aimed_client);
	if (aimed_cq != NULL)
		wharf_cq_interrupt(aimed_cq);
}

static void
take_tick(int number)
{
	(void)number;
}

int
interrupt_catch(struct fault *fault)
{
	sigset_t ticks;

	main_thread = pthread_self();
	bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (bell < 0)
		return fault_set(fault, EXIT_FAILURE,
				 "cannot make a descriptor (%s): raise `ulimit -n`",
				 strerror(errno));
	stop_set_hook(end_waits);
	stop_on_signals();
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_tick}, NULL);
	sigemptyset(&ticks);
	sigaddset(&ticks, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &ticks, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return 0;
}

void
interrupt_aim_at_client(struct wharf_queue_client *client)
{
	aimed_client = client;
	if (client != NULL && stop_signalled())
		wharf_queue_client_interrupt(client);
}

void
interrupt_aim_at_cq(struct wharf_cq *cq)
{
	aimed_cq = cq;
	if (cq != NULL && stop_signalled())
		wharf_cq_interrupt(cq);
}

int
interrupt_fault(struct fault *fault)
{
	return fault_set(fault, EXIT_FAILURE, "a signal stopped it");
}

int
interrupt_poll(struct pollfd first, int second, uint64_t timeout_us)
{
	struct pollfd all[] = {
		first,
		{.fd = second, .events = POLLIN},
		{.fd = bell, .events = POLLIN},
	};
	const struct timespec timeout = {timeout_us / SECOND_US, timeout_us % SECOND_US * 1000};

	if (ppoll(all, 3, timeout_us == WHARF_FOREVER ? NULL : &timeout, NULL) <= 0)
		return 0;
	return all[0].revents;
}

void
interrupt_every(uint64_t period_us)
{
	const struct timeval period = {period_us / SECOND_US, period_us % SECOND_US};

	setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}
