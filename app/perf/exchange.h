/*
 * What the roles of --verify are made of.
 *
 * Operations are numbered, and each carries its own number's pattern, so a byte
 * that is wrong and an operation that is out of turn, missing or repeated all
 * show as a mismatch. An exchange is the requests that make up one operation at one end.
 *
 * A slot that has been checked is wiped, rests for a window of operations, and
 * must still be blank before it is used again. That shows bytes that land twice.
 */
#ifndef PERF_EXCHANGE_H
#define PERF_EXCHANGE_H

#include "trial.h"

/* The step of a role that has issue(): it keeps a window of exchanges going. */
bool exchange_step(struct trial *trial);

static inline struct exchange *
exchange_of(const struct trial *trial, uint64_t number)
{
	return &trial->exchanges[number % trial->plan.window];
}

/* For has_come(), when take() counts what comes. */
bool exchange_has_arrived(struct trial *trial, uint64_t number);

/* A request beside the one that is measured, with none of its flags. */
struct wharf_request exchange_request(const struct trial *trial, enum wharf_op op, void *buffer,
				      uint64_t length);

/* The request that is measured, with its payload in its slot and its stamp as any immediate. */
struct wharf_request exchange_payload(const struct trial *trial, uint64_t number);

/* A word that is the operation's own, and never 0. */
static inline uint64_t
exchange_stamp(const struct trial *trial, uint64_t number)
{
	return (number + 1) * (trial->plan.seed | 1);
}

/* Each checks an operation's target, and wipes it. */
void exchange_check_slot(struct trial *trial, uint64_t number, struct pattern pattern);
void exchange_check_payload(struct trial *trial, uint64_t number);

#endif
