/* What every other header needs: handles, the version and errors. */
#ifndef WHARF_BASE_H
#define WHARF_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHARF_API __attribute__((visibility("default")))

/** A timeout that never passes. */
#define WHARF_FOREVER UINT64_MAX

struct wharf_counter;
struct wharf_cq;
struct wharf_device;
struct wharf_endpoint;
struct wharf_lcore;
struct wharf_loop;
struct wharf_region;

/** A remote endpoint, as one loop's address table knows it. */
typedef uint64_t wharf_peer_t;

/** No peer's handle. A receive that names it takes a message from anyone. */
#define WHARF_PEER_ANY ((wharf_peer_t)0)

/**
 * The library's version, as "MAJOR.MINOR.PATCH".
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_version(void);

/**
 * One sentence on why this thread's last call failed, and what to do. As with errno, use or copy it
 * before the thread calls Wharf again: even a call that succeeds may change it.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_error(void);

#ifdef __cplusplus
}
#endif

#endif
