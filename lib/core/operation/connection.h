/* What an endpoint keeps of its connection. */
#ifndef WHARF_CORE_OPERATION_CONNECTION_H
#define WHARF_CORE_OPERATION_CONNECTION_H

#include <stdbool.h>
#include <stdint.h>

#include <wharf/base.h>

enum phase {
	PHASE_IDLE,
	PHASE_CALLING,
	PHASE_ACCEPTING,
	PHASE_CONNECTED,
	PHASE_ENDED, /* The endpoint's timer is about to put it in error. */
};

struct connection {
	enum phase phase;
	uint64_t name; /* The caller's random choice, which each step repeats. */
	/* They differ if the two ends' priorities do. While calling, `out` is to the listener. */
	struct flow *out;
	struct flow *in;
	/* Where an acceptor's call came from. That flow is the listener's, and may go. */
	uint32_t call_class;
	uint64_t call_flow;
	uint64_t called_at;
	/* A call that another loop is to accept. `out` is NULL once the listener's has closed. */
	bool is_handed_over;
	uint64_t gives_up_at;
	wharf_peer_t listener;
};

#endif
