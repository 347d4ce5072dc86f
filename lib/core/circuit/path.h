/* What a loop learns of the way to a peer: marks, complaints, and a source that has changed. */
#ifndef WHARF_CORE_CIRCUIT_PATH_H
#define WHARF_CORE_CIRCUIT_PATH_H

#include "core/circuit/circuit.h"

/* A peer that is there answers a probe in this time, whatever has been forged. */
#define DESERTED_FOR_MS 250

/* For a queue's `complain`. */
void wf_path_complain(struct queue *queue, const struct complaint *complaint);
/* What the network has said since the peer was last heard. */
enum wharf_cause wf_path_cause(const struct circuit *circuit);
/* Before each probe: has the host said that nothing listens, and have probes long borne it out? */
bool wf_path_is_deserted(struct circuit *circuit);

/* Makes the sender of a packet the place to which the circuit sends. */
void wf_path_adopt(struct circuit *circuit, const struct rte_mbuf *mbuf);
/* Before the circuit is freed. */
void wf_path_forget(struct circuit *circuit);
/* Whether the circuit sends to where a packet came from. */
bool wf_path_leads_to(const struct circuit *circuit, const struct rte_mbuf *mbuf);
/* A packet on the circuit has a stamp that is not the circuit's. */
void wf_path_notice(struct circuit *circuit, const struct rte_mbuf *mbuf,
		    const struct wire_header *header);
/* Asks the sender of a packet to prove its address, if that is a new one. */
void wf_path_check(struct circuit *circuit, const struct rte_mbuf *mbuf);
/* A CHECK or an ECHO on the circuit. */
void wf_path_take(struct circuit *circuit, const struct rte_mbuf *mbuf,
		  const struct packet *packet);

#endif
