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

#include "config/config.h"
#include "fault.h"

/* Its `dev`, or the default. */
const char *device_spec(const struct config *config);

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

/* With the configuration's settings for a device. An ip= in `spec` beats `ip`. */
int device_open(const struct config *config, const char *spec, const char *ip,
		struct wharf_device **device, struct fault *fault);

/* Says on standard error if its capture lacks packets, which is no failure. NULL is allowed. */
void device_close(struct wharf_device *device);

/*
 * Disturbs no other program: previews the configuration's device at `ip`, and opens a simulated one
 * with its key and policy.
 */
int device_rehearse(const struct config *config, const char *ip, struct wharf_device **device,
		    struct fault *fault);

#endif
