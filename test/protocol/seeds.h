/* The packets that fuzz.c throws: random frames that would make sense, and then damage to them. */
#ifndef TEST_SEEDS_H
#define TEST_SEEDS_H

#include "puppet.h"

#define SLOTS	    12 /* Requests that an endpoint is kept supplied with. */
#define PAYLOAD_MAX 128
#define TAGS	    4
#define TOKEN	    77

/* The endpoints of lab.near, by id. */
enum role {
	PLAIN,
	LISTENER,
	ACCEPTOR,
	CALLER,
	GROUP,
	UNRELIABLE,
	SHARER,
	RESOLVER,
	ROLES
};

extern uint64_t dice;
/* A region whose token a send may revoke. */
extern struct wharf_remote revocable;

uint64_t below(uint64_t limit);
uint16_t any_size(void);
/* Frames that suit the state of the channel to the puppet. */
void draft_packet(enum role role, struct sim_datagram *draft);
void throw_packet(enum role role);
/* A packet that is about the channel, from either of two ports. It may end the channel. */
void throw_word(void);

/* The one that a role talks to. Resolving a peer diverts its requests, so that has its own. */
static inline uint32_t
puppet_endpoint(enum role role)
{
	return role == RESOLVER;
}

#endif
