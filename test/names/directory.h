/*
 * A world of a test's own for names: a network namespace with only loopback, an /etc/hosts that
 * the test writes, and a name server that knows no names and counts what it is asked.
 */
#ifndef TEST_NAMES_DIRECTORY_H
#define TEST_NAMES_DIRECTORY_H

#include "kinds.h"

#define NAMES_SUITE(name)                                                                          \
	TestSuite(name, .init = directory_start, .fini = directory_stop, .timeout = 180)

extern atomic_bool name_server_is_silent;
/* Lookups, since only questions for IPv4 addresses count. */
extern atomic_uint name_server_questions;

void directory_start(void);
void directory_stop(void);

/* Replaces /etc/hosts. */
void directory_write(const char *lines);

/* A side on a device of its own. */
struct side *side_on(const char *device, struct side_options options);
/* Fails unless the handle is at that address. */
#define IS_AT(side, peer, text) cr_assert_str_eq(address_of(side, peer), text)
/* It lasts until the next call. */
const char *address_of(const struct side *side, wharf_peer_t peer);

#endif
