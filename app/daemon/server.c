#include "server.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include "log.h"

static int
serve(void *argument)
{
	struct server *server = argument;

	pthread_setname_np(pthread_self(), "wharfd-serve");
	while (!atomic_load_explicit(&server->stopping, memory_order_relaxed)) {
		int result = wharf_queue_owner_serve(server->queues, WHARF_FOREVER);

		if (result < 0 && result != -EINTR) {
			fault_from_wharf(&server->fault);
			return kill(getpid(), SIGTERM);
		}
	}
	return 0;
}

static void *
run_thread(void *argument)
{
	serve(argument);
	return NULL;
}

int
server_start(struct server *server, struct wharf_queue_owner *queues, struct fault *fault)
{
	int error;

	*server = (struct server){.queues = queues, .lcore = rte_get_next_lcore(-1, true, false)};
	if (server->lcore != RTE_MAX_LCORE)
		error = -rte_eal_remote_launch(serve, server, server->lcore);
	else
		error = pthread_create(&server->thread, NULL, run_thread, server);
	if (error != 0)
		return fault_set(fault, EXIT_FAILURE,
				 "the serving thread did not start (%s): check `ulimit -u`",
				 strerror(error));
	if (server->lcore != RTE_MAX_LCORE)
		log_line(RTE_LOG_INFO, "serving on lcore %u", server->lcore);
	return 0;
}

int
server_stop(struct server *server, struct fault *fault)
{
	server->stopping = true;
	wharf_queue_owner_interrupt(server->queues);
	if (server->lcore != RTE_MAX_LCORE)
		rte_eal_wait_lcore(server->lcore);
	else
		pthread_join(server->thread, NULL);
	return fault_adopt(fault, &server->fault);
}
