/* One pipe's life: a socket, then memory too, then memory alone until that has been read. */
#include "shm/shm.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/address.h"
#include "base/memory.h"
#include "base/shared.h"

char wf_pipes_order;
static atomic_uint sockets;

/* Half of the process's descriptors are left to the program. */
static bool
is_affordable(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && sockets < limit.rlim_cur / 2;
}

/* Returns the other end's process, which is 0 in another PID namespace. */
static int
identify(int socket)
{
	struct ucred peer;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
		return -errno;
	return peer.uid == geteuid() ? peer.pid : -EPERM;
}

int
wf_pipe_create(struct shm_hub *hub, int socket, uint64_t now, struct shm_pipe **pipe)
{
	int process = is_affordable() ? identify(socket) : -EMFILE;
	struct shm_pipe *made = process < 0 ? NULL : wf_zalloc_aligned(sizeof(*made));

	if (made == NULL || epoll_ctl(hub->hub.descriptor, EPOLL_CTL_ADD, socket,
				      &(struct epoll_event){EPOLLIN, {.ptr = made}}) < 0) {
		close(socket);
		free(made);
		hub->hub.refused++;
		return process < 0 ? process : -ENOMEM;
	}
	*made = (struct shm_pipe){.pipe.hub = &hub->hub,
				  .socket = socket,
				  .process = process,
				  .holds = 1,
				  .made_at = now,
				  .free_slots = UINT64_MAX};
	wf_list_init(&made->pipe.lively_link);
	wf_list_insert_before(&hub->open, &made->link);
	sockets++;
	*pipe = made;
	return 0;
}

int
wf_pipe_attach(struct shm_pipe *pipe, int file, const struct pipe_hello *hello, uint8_t side)
{
	struct shm_hub *hub = wf_shm_hub(pipe->pipe.hub);
	struct pipe_memory *memory;
	struct pipe *end = &pipe->pipe;

	if (wf_shared_size(file) != sizeof(*memory))
		return -EPROTO;
	memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (memory == MAP_FAILED)
		return -errno;
	/* A child could not use it, and a core file would fill in every page. */
	madvise(memory, sizeof(*memory), MADV_DONTFORK);
	madvise(memory, sizeof(*memory), MADV_DONTDUMP);

	pipe->memory = memory;
	pipe->id = hello->id;
	pipe->side = side;
	pipe->traffic_class = (uint8_t)hello->traffic_class;
	end->out = (struct ring_writer){.bytes = memory->rings[side],
					.lap_end = RING_SHORT_LAP,
					.signals = &memory->signals[side]};
	end->in = (struct ring_reader){.bytes = memory->rings[!side],
				       .signals = &memory->signals[!side]};
	end->here = side == 0 ? hello->from : hello->to;
	end->there = side == 0 ? hello->to : hello->from;
	end->alive = true;
	wf_table_insert(&hub->by_name, &pipe->named, wf_address_hash(&end->there, 0));
	pipe->is_named = true;
	hub->hub.pipe_count++;
	wf_hub_enliven(pipe);
	return 0;
}

void
wf_pipe_hang_up(struct shm_pipe *pipe)
{
	pipe->pipe.alive = false;
	if (pipe->socket < 0)
		return;
	/* Closing does neither of these while a fork's child has the socket too. */
	epoll_ctl(pipe->pipe.hub->descriptor, EPOLL_CTL_DEL, pipe->socket, NULL);
	shutdown(pipe->socket, SHUT_RDWR);
	close(pipe->socket);
	pipe->socket = -1;
	sockets--;
}

void
wf_pipe_strip(struct shm_pipe *pipe)
{
	/* It may be among those that have been written. */
	wf_hub_flush(pipe->pipe.hub);
	wf_pipe_hang_up(pipe);
	if (pipe->memory == NULL)
		return;
	wf_hub_quieten(pipe);
	wf_mappings_free(pipe);
	munmap(pipe->memory, sizeof(*pipe->memory));
	pipe->memory = NULL;
	pipe->pipe.hub->pipe_count--;
}

void
wf_pipe_end(struct shm_pipe *pipe)
{
	wf_pipe_strip(pipe);
	if (pipe->is_named)
		wf_table_remove(&wf_shm_hub(pipe->pipe.hub)->by_name, &pipe->named);
	wf_list_remove(&pipe->link);
	wf_pipe_release(&pipe->pipe);
}

void
wf_pipe_cut(struct pipe *pipe)
{
	pipe->hub->refused++;
	wf_pipe_end(wf_shm_pipe(pipe));
}

void
wf_pipe_hold(struct pipe *pipe)
{
	if (pipe != NULL)
		wf_shm_pipe(pipe)->holds++;
}

void
wf_pipe_release(struct pipe *pipe)
{
	if (pipe != NULL && --wf_shm_pipe(pipe)->holds == 0)
		free(wf_shm_pipe(pipe));
}
