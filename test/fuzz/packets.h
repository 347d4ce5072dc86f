/* The steps of the targets that throw packets at a loop. packets.c runs them; sowing.c makes some.
 */
#ifndef TEST_FUZZ_PACKETS_H
#define TEST_FUZZ_PACKETS_H

#include "speaker.h"

enum company {
	COMPANY_PLAIN,
	COMPANY_KEYED,	 /* A peer that has the key. */
	COMPANY_FORGING, /* Only packets with SAY_GENUINE are that peer's. */
};

/* Kept inputs have these numbers, so add only at the end. */
enum step_kind {
	STEP_FRAMES,
	STEP_OTHER,
	STEP_REFLECT,  /* The loop's `b`th last packet comes back to it. */
	STEP_BUSY,     /* Role `a` posts what `b` chooses. With BUSY_HUNGRY, receives too. */
	STEP_WAIT,     /* For 2^`a` microseconds. */
	STEP_COMPLAIN, /* Of the cause `a`, with a size of 8 * `b`. */
	STEP_REOPEN,   /* Role `a`. */
	STEP_RENEW,    /* The revocable region. */
	STEP_RAW,      /* The program takes raw datagrams. */
	STEP_ASK,      /* One plain request: `a` chooses its op, and it has 8 * `b` bytes. */
	STEP_RAIL, /* The porter offers a rail for the purpose `b`, or with RAIL_BORROWS joins. */
	/* It makes the move `b` % 4, by the loop's last loan or lease, at 16 * (`a` - 1) bytes. */
	STEP_REACH,
};

#define BUSY_HUNGRY 0x80
/* In `b`. */
#define RAIL_BORROWS 0x02
#define REACH_LEASE  0x04

void packets_begin(enum company chosen, uint8_t settings);
void packets_step(const struct step *step);
void packets_end(void);

void packets_sow(enum company chosen, input_taker *take);

#endif
