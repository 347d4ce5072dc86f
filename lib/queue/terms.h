/* What owners and clients must agree on about a queue: its name, options, token and description. */
#ifndef WHARF_QUEUE_TERMS_H
#define WHARF_QUEUE_TERMS_H

#include <stdbool.h>

#include <wharf/queue.h>

#include "queue/letter.h"

/* Each of these takes what a program gave, and fails with a sentence. */

/* Returns its length. */
int wf_queue_name_check(const char *name);
int wf_queue_mode_read(struct letter_mode *into, uint32_t mode, uint64_t expiry_us);
int wf_queue_terms_read(struct letter_terms *terms, const struct wharf_queue_options *options);
int wf_queue_secret_of(const char *token, uint8_t secret[SECRET_SIZE]);
/* The stronger of `policy` and the device's: plain, signed or encrypted. */
int wf_queue_policy_on(struct wharf_loop *loop, uint32_t policy);
int wf_queue_random(void *bytes, size_t size);

/* False if there is no memory. */
bool wf_queue_prove(const uint8_t secret[SECRET_SIZE], const uint8_t nonce[NONCE_SIZE],
		    const char *name, uint8_t proof[PROOF_SIZE]);

void wf_queue_info_pack(const struct wharf_queue_info *info, struct letter_info *packed);
void wf_queue_info_unpack(const struct letter_info *packed, struct wharf_queue_info *info);

#endif
