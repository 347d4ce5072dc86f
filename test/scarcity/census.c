#include "census.h"

#include <dirent.h>
#include <pthread.h>
#include <search.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* A tree of libc's, whose own allocations the linker does not divert. */
static void *blocks;
static unsigned int block_count;

static int
compare(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *
census_add(void *block)
{
	if (block == NULL)
		return NULL;
	pthread_mutex_lock(&mutex);
	CHECK(tsearch(block, &blocks, compare) != NULL, "no memory");
	block_count++;
	pthread_mutex_unlock(&mutex);
	return block;
}

void
census_remove(void *block)
{
	pthread_mutex_lock(&mutex);
	block_count -= tdelete(block, &blocks, compare) != NULL;
	pthread_mutex_unlock(&mutex);
}

static unsigned int
count_entries(const char *path)
{
	DIR *folder = opendir(path);
	unsigned int count = 0;

	CHECK(folder != NULL, "%s: %s", path, strerror(errno));
	while (readdir(folder) != NULL)
		count++;
	closedir(folder);
	return count;
}

struct census
census_take(void)
{
	struct census census = {.descriptors = count_entries("/proc/self/fd"),
				.threads = count_entries("/proc/self/task"),
				.ports = rte_eth_dev_count_total()};
	struct rte_malloc_socket_stats heap;

	/* It keeps its last errors for each thread. */
	OPENSSL_thread_stop();
	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap) == 0)
			census.eal_blocks += heap.alloc_count;
	}
	pthread_mutex_lock(&mutex);
	census.blocks = block_count;
	pthread_mutex_unlock(&mutex);
	return census;
}

#define NO_MORE(field)                                                                             \
	CHECK(now.field <= before->field, "%u " #field " have leaked", now.field - before->field)

void
census_check(const struct census *before)
{
	const uint64_t deadline = now_us() + PATIENCE_US;
	struct census now;

	/* A thread is listed for a moment after it has been joined. */
	while ((now = census_take()).threads > before->threads && now_us() < deadline)
		usleep(100);
	NO_MORE(blocks);
	NO_MORE(eal_blocks);
	NO_MORE(descriptors);
	NO_MORE(threads);
	NO_MORE(ports);
}
