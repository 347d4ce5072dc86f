/* What someone without the key can send, and the check that it does nothing. */
#ifndef TEST_FUZZ_FORGER_H
#define TEST_FUZZ_FORGER_H

#include "speaker.h"

/* Makes a genuine packet into one that differs from it where its tag or signature covers it. */
void forger_spoil(struct sim_datagram *packet, const struct step *step);

/* Delivers it at once. No memory, request, event or channel may change. */
void forger_send(const struct sim_datagram *packet);

#endif
