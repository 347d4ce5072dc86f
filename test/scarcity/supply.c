/* Stands in front of each call by which Wharf takes something. meson.build lists them again. */
#include <ifaddrs.h>
#include <pthread.h>
#include <stdlib.h>

#include <openssl/crypto.h>
#include <rte_alarm.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "census.h"
#include "scarcity.h"
#include "wrap.h"

static bool
refuses(const char *what, int error)
{
	if (!scarcity_refuses(what))
		return false;
	errno = rte_errno = error;
	return true;
}

#define UNLESS_REFUSED(name, error, failure, ...)                                                  \
	(refuses(#name, error) ? (failure) : real_##name(__VA_ARGS__))
#define BLOCK(name, ...) census_add(UNLESS_REFUSED(name, ENOMEM, NULL, __VA_ARGS__))

WRAP(void *, malloc, size_t size)
{
	return BLOCK(malloc, size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
	return BLOCK(calloc, count, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
	return BLOCK(aligned_alloc, alignment, size);
}

WRAP(char *, strdup, const char *text)
{
	return BLOCK(strdup, text);
}

WRAP(void *, realloc, void *block, size_t size)
{
	if (refuses("realloc", ENOMEM))
		return NULL;
	census_remove(block);
	return census_add(real_realloc(block, size));
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
	if (refuses("reallocarray", ENOMEM))
		return NULL;
	census_remove(block);
	return census_add(real_reallocarray(block, count, size));
}

WRAP(void, free, void *block)
{
	census_remove(block);
	real_free(block);
}

static void *
crypto_malloc(size_t size, const char *file, int line __rte_unused)
{
	return refuses(file, ENOMEM) ? NULL : census_add(real_malloc(size));
}

static void *
crypto_realloc(void *block, size_t size, const char *file __rte_unused, int line __rte_unused)
{
	return wrapped_realloc(block, size);
}

static void
crypto_free(void *block, const char *file __rte_unused, int line __rte_unused)
{
	wrapped_free(block);
}

static __attribute__((constructor)) void
supply_libcrypto(void)
{
	CHECK(CRYPTO_set_mem_functions(crypto_malloc, crypto_realloc, crypto_free),
	      "libcrypto has allocated already");
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
	return UNLESS_REFUSED(pthread_create, EAGAIN, EAGAIN, thread, attributes, run, argument);
}

WRAP(int, eventfd, unsigned int count, int flags)
{
	return UNLESS_REFUSED(eventfd, EMFILE, -1, count, flags);
}

WRAP(int, timerfd_create, int clock, int flags)
{
	return UNLESS_REFUSED(timerfd_create, EMFILE, -1, clock, flags);
}

WRAP(int, socket, int family, int type, int protocol)
{
	return UNLESS_REFUSED(socket, EMFILE, -1, family, type, protocol);
}

WRAP(int, getifaddrs, struct ifaddrs **list)
{
	return UNLESS_REFUSED(getifaddrs, ENOMEM, -1, list);
}

WRAP(struct rte_mempool *, rte_mempool_create_empty, const char *name, unsigned int count,
     unsigned int size, unsigned int cache, unsigned int private_size, int socket,
     unsigned int flags)
{
	return UNLESS_REFUSED(rte_mempool_create_empty, ENOMEM, NULL, name, count, size, cache,
			      private_size, socket, flags);
}

WRAP(int, rte_mempool_populate_default, struct rte_mempool *pool)
{
	return UNLESS_REFUSED(rte_mempool_populate_default, ENOMEM, -ENOMEM, pool);
}

WRAP(int, rte_eth_from_rings, const char *name, struct rte_ring *const *in, unsigned int in_count,
     struct rte_ring *const *out, unsigned int out_count, unsigned int socket)
{
	return UNLESS_REFUSED(rte_eth_from_rings, ENOMEM, -1, name, in, in_count, out, out_count,
			      socket);
}

WRAP(int, rte_eth_dev_configure, uint16_t port, uint16_t in_count, uint16_t out_count,
     const struct rte_eth_conf *settings)
{
	return UNLESS_REFUSED(rte_eth_dev_configure, ENOMEM, -ENOMEM, port, in_count, out_count,
			      settings);
}

WRAP(int, rte_eth_rx_queue_setup, uint16_t port, uint16_t queue, uint16_t depth,
     unsigned int socket, const struct rte_eth_rxconf *settings, struct rte_mempool *pool)
{
	return UNLESS_REFUSED(rte_eth_rx_queue_setup, ENOMEM, -ENOMEM, port, queue, depth, socket,
			      settings, pool);
}

WRAP(int, rte_eth_tx_queue_setup, uint16_t port, uint16_t queue, uint16_t depth,
     unsigned int socket, const struct rte_eth_txconf *settings)
{
	return UNLESS_REFUSED(rte_eth_tx_queue_setup, ENOMEM, -ENOMEM, port, queue, depth, socket,
			      settings);
}

WRAP(int, rte_eth_dev_start, uint16_t port)
{
	return UNLESS_REFUSED(rte_eth_dev_start, ENOMEM, -ENOMEM, port);
}

WRAP(int, rte_eth_dev_callback_register, uint16_t port, enum rte_eth_event_type event,
     rte_eth_dev_cb_fn callback, void *argument)
{
	return UNLESS_REFUSED(rte_eth_dev_callback_register, ENOMEM, -ENOMEM, port, event, callback,
			      argument);
}

WRAP(int, rte_eal_alarm_set, uint64_t delay_us, rte_eal_alarm_callback callback, void *argument)
{
	return UNLESS_REFUSED(rte_eal_alarm_set, ENOMEM, -ENOMEM, delay_us, callback, argument);
}
