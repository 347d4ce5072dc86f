/*
 * The loop that packets are thrown at: lab.near, kept busy as busy.h does it. lab.far opens a real
 * channel to it and is then silenced, and the input speaks in its name.
 */
#ifndef TEST_FUZZ_STAGE_H
#define TEST_FUZZ_STAGE_H

#include "busy.h"
#include "core/circuit/circuit.h"
#include "porter.h"

#define STAGE_HEARD 8

/* An input's first byte. */
#define STAGE_ENCRYPTS 0x01 /* Rather than signs. A plain loop then has a key that is not used. */
#define STAGE_TWO_KEYS 0x02
#define STAGE_CRAMPED  0x04 /* Limits that a few packets can reach. */
#define STAGE_NARROW   0x08
#define STAGE_OFFLOADS 0x10 /* It has a mover and direct regions, and the peer has a porter. */

extern struct stage {
	struct sim_datagram hello; /* The far loop's. */
	/* From the near loop. */
	struct sim_datagram greeting;
	struct sim_datagram heard[STAGE_HEARD];
	unsigned int heard_count;
	struct wharf_remote read_only;
} stage;

/* A device that admits no plain channel has no use for a mover. */
void stage_open(bool is_protected, bool admits_plain, uint8_t settings);
/* Checks that the loop ends every request, frees all that it kept, and wrote only where it may. */
void stage_close(void);

/* The near loop's to the far one, or NULL. */
struct circuit *stage_circuit(uint8_t traffic_class);

#endif
