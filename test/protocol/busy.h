/*
 * Gives lab.near every kind of endpoint, and keeps them supplied with requests. Each buffer is a
 * block of its own that is freed on completion, which lets AddressSanitizer see a stray or late
 * access.
 */
#ifndef TEST_BUSY_H
#define TEST_BUSY_H

#include "seeds.h"

/* How deep the packets went. */
extern struct reached {
	uint64_t successes[ROLES][WHARF_OP_RESOLVE + 1];
	uint64_t events[WHARF_EVENT_DISCONNECTED + 1];
	uint64_t tagged, invalidated;
} reached;

/* The node's own endpoint becomes PLAIN. */
void busy_open(void);
/* Every request must complete. */
void busy_close(void);
void busy_open_role(enum role role);
void busy_close_role(enum role role);

/* Replaces the role's requests that have ended. Unless it is hungry, messages are held. */
void busy_post(enum role role, bool hungry);
/* One request on PLAIN with no flags, as the fast paths want, if that has room. */
void busy_ask(enum wharf_op op, size_t length);
/* Gives `revocable` a new token. */
void busy_renew(void);
/* A call is accepted, rejected or left to wait. Returns whether there were any events. */
bool busy_heed_events(void);
/* Of the requests' buffers and completions. */
uint32_t busy_digest(void);

#endif
