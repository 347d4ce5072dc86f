/* The sender of a packet that is about a channel. It may not be who it says. */
#ifndef WHARF_CORE_CIRCUIT_CALLER_H
#define WHARF_CORE_CIRCUIT_CALLER_H

#include "core/circuit/circuit.h"

struct caller {
	struct wharf_loop *loop;
	const struct rte_mbuf *mbuf;
	const struct wire_header *header;
	struct wharf_address address;
	struct route route;
	/* Our address that it called. */
	struct wharf_address called;
	/* The answer is signed: the packet was, and by one of our keys, or it had a tag. */
	bool is_signed;
};

/* The key that signed its packet, or NULL. */
const struct shared_key *wf_caller_verify(struct caller *caller, const struct packet *packet);

/* A loop that is started again has the same, and another loop has not. */
uint64_t wf_caller_site(const struct caller *caller);

/* Whether packets to that address come to this loop. */
bool wf_caller_is_here(const struct caller *caller, const struct wharf_address *address);

/* With a packet from CLOSE on, which is no larger than a sound one of the caller's. */
void wf_caller_answer(const struct caller *caller, enum packet_type type, uint32_t number);

/* admit.c: HELLO, CHALLENGE, CONFIRM and ACCEPT. */
void wf_admit_greeting(struct caller *caller, const struct packet *packet);

/* word.c: the packets from CLOSE on. */
void wf_admit_word(struct caller *caller, const struct packet *packet);

#endif
