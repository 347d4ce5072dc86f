/*
 * The libfabric provider. docs/libfabric.md says how its objects map onto Wharf's.
 *
 *   provider.c    The entry point, and the log
 *   settings.c    FI_WHARF_*
 *   name.c        Addresses, as libfabric's programs have them
 *   devices.c     What can be opened
 *   info.c        fi_getinfo(): which devices, at which addresses
 *   offer.c       fi_getinfo(): what they can do
 *   objects.h     Everything that a program opens, and the files for those
 */
#ifndef WHARF_OFI_PROVIDER_H
#define WHARF_OFI_PROVIDER_H

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <rdma/fabric.h>
#include <rdma/providers/fi_log.h>

#include <wharf/wharf.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The most pieces, or remote ranges, in one call. */
#define LIST_LIMIT  64
#define USUAL_DEPTH 1024
#define DEPTH_MAX   (UINT32_C(1) << 20)

/* libfabric 2.x deprecates their names, and programs still use them. */
#define MR_BASIC     (1 << 0)
#define MR_SCALABLE  (1 << 1)
#define STRICT_ORDER 0x1ff

/* A read may see a later write unless that is fenced, so these are given only when asked for. */
#define FENCED_ORDER (FI_ORDER_WAR | FI_ORDER_RMA_WAR)

extern struct fi_provider provider;

/* In libfabric's log. */
#define warn(format, ...)                                                                          \
	(fi_log_enabled(&provider, FI_LOG_WARN, FI_LOG_CORE) ?                                     \
		 fi_log(&provider, FI_LOG_WARN, FI_LOG_CORE, __func__, __LINE__, format "\n",      \
			##__VA_ARGS__) :                                                           \
		 (void)0)
/* Each warns, and is a negative error. */
#define refuse(code, ...) (warn(__VA_ARGS__), -(code))
#define refuse_flags(flags)                                                                        \
	refuse(FI_EBADFLAGS, "the flags %#llx are not supported here", (unsigned long long)(flags))

/* For the result of a call to Wharf. Any error gets Wharf's sentence on it, in the log. */
int checked(int result);

/* settings.c */

struct settings {
	const char *device; /* These three may be NULL. */
	const char *eal;
	const char *key_file;
	uint64_t inline_bytes;
	uint64_t credits;
	uint64_t hold_bytes;
	uint64_t eager_bytes; /* From here on, 0 is the default. */
	uint64_t timeout_us;
	uint64_t send_depth;
	uint64_t receive_depth;
	bool has_own_device;	 /* It is from FI_WHARF_DEV. */
	bool leaves_timeout;	 /* Wharf's configuration has one, in place of the default. */
	char texts[3][PATH_MAX]; /* Where the first three point. */
};

void settings_define(void);
int settings_read(struct settings *settings);

/* name.c */

union name {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

int address_family(const struct wharf_address *address);
bool address_is_wild(const struct wharf_address *address);
bool address_is_loopback(const struct wharf_address *address);
bool address_same_host(const struct wharf_address *a, const struct wharf_address *b);

static inline size_t
name_length(int family)
{
	return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

/* False unless it is a whole address of either family. It needs no alignment. */
bool name_read(const void *bytes, size_t length, struct wharf_address *address);
/* Returns its length. */
size_t name_write(const struct wharf_address *address, union name *name);
/* As fi_getname() does: what fits, the whole length, and -FI_ETOOSMALL if those differ. */
int name_give(const struct wharf_address *address, void *bytes, size_t *length);
/* Replaces one of the addresses of a struct fi_info. */
int name_assign(const struct wharf_address *address, void **bytes, size_t *length);
/* As snprintf(), in the FI_ADDR_STR form. */
int name_format(const struct wharf_address *address, char *text, size_t size);
/* `flags` are fi_getinfo()'s. False if there is no such address in that family. */
bool name_resolve(const char *node, const char *service, uint64_t flags, int family,
		  struct wharf_address *address);

/* devices.c */

struct device {
	char spec[1024];
	struct wharf_device_info info; /* Its name is the domain's, and its driver the fabric's. */
};

/* The best is first. Returns how many, and an array to free. */
int devices_list(const struct settings *settings, struct device **devices);
/* Moves to the front the one that this host's routes would use to reach `destination`. */
void devices_prefer(struct device *devices, int count, const struct wharf_address *destination);
/* Whether a loop on it may have that address. */
bool device_has(const struct device *device, const struct wharf_address *address);
/* Opens the one that `info` describes, and gives the address at which that says to listen. */
int device_open(const struct fi_info *info, const struct settings *settings,
		struct wharf_device **opened, struct wharf_address *address);
void device_close(struct wharf_device *device);
int device_listen(struct wharf_device *device, const struct wharf_address *address,
		  const struct settings *settings, struct wharf_loop **loop);

/* info.c */

int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	     const struct fi_info *hints, struct fi_info **list);
/* For one that a program gives back: it must have all its attributes. */
int info_check(const struct fi_info *info);

/* offer.c */

struct question {
	uint32_t version;
	const struct fi_info *hints; /* With every one of its attributes. */
	const struct settings *settings;
	bool has_domain_hints; /* They are the program's own, and so of its version's size. */
	bool first;	       /* No other device has been offered. */
};

/* Fills in all but the names and addresses. False if it would not meet the hints. */
bool offer_make(struct fi_info *info, const struct question *question, const struct device *device,
		enum fi_ep_type type);
/* False if one of them is not offered on any type of endpoint. */
bool caps_are_known(uint64_t caps);
/* A capability with no modifier has them all. */
uint64_t caps_with_modifiers(uint64_t caps);
/* Wharf's priority for a traffic class, or -1 if there is none. */
int offer_priority(uint32_t traffic_class);

#endif
