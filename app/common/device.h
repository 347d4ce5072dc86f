/*
 * Opening a device, with the address that the user left out. The address gives a udp device its
 * interface, and so its MTU. An `ip` that is empty leaves that to the driver.
 */
#ifndef APP_DEVICE_H
#define APP_DEVICE_H

#include <netinet/in.h>
#include <stdbool.h>

#include <wharf/address.h>
#include <wharf/device.h>

#include "fault.h"

#define DEFAULT_DEVICE "udp,shm=auto"

/* Its addresses are this host's, and not the program's to make up. */
bool device_uses_host_address(const char *spec);

/* Loopback, for a driver that can use it. */
const char *device_default_ip(const char *spec);

/* `listen` is HOST:PORT or :PORT. */
int device_ip_to_listen(const char *spec, const char *listen, char ip[INET6_ADDRSTRLEN],
			struct fault *fault);

/* `server` is how the user spelt `address`. */
int device_ip_to_call(const char *spec, const char *server, const struct wharf_address *address,
		      char ip[INET6_ADDRSTRLEN], struct fault *fault);

/* An ip= in `spec` beats `ip`. `key` may be NULL. */
int device_open(const char *spec, const char *ip, const char *key, uint64_t policy,
		struct wharf_device **device, struct fault *fault);

#endif
