/* The capture, as someone who has the keys reads it. */
#ifndef TEST_AUDIT_H
#define TEST_AUDIT_H

#include "stage.h"

/*
 * Checks that every packet of frames is sealed as docs/protocol.md says, that no two channel ids
 * had one nonce, and that no key sealed a number twice. So no (key, nonce) pair came twice. It
 * leaves the packets in the clear, and returns how many directions of channels there were.
 */
unsigned int audit_capture(void);

#endif
