/*
 * Makes steps into packets that get past the ids, the checksum, the tag and the signature.
 *
 * An input has a marker, such as "<token >", wherever a packet needs one of the loop's random
 * words. So a mutation can move one, and a kept finding outlives a change in how they are drawn.
 */
#ifndef TEST_FUZZ_SPEAKER_H
#define TEST_FUZZ_SPEAKER_H

#include "stage.h"
#include "steps.h"

/* In any packet's `a`. */
#define SAY_MARKED   0x08
#define SAY_CLASS    0x10 /* On the channel of class 1. */
#define SAY_MOVED    0x20 /* From another port. */
#define SAY_IN_BURST 0x40 /* The loop does not run until the next. */
#define SAY_GENUINE  0x80 /* Among forgeries. */
/* Those of frames have the header's flags there too, and the others have these. */
#define SAY_SIGNED   0x01
#define SAY_ANSWER   0x02 /* It repeats the id, cookie and nonce of the loop's last greeting. */
#define SAY_NUMBERED 0x04 /* Its number counts from that of the loop's next packet. */

/* Once the stage is open. */
void speaker_start(void);

/* The bytes are frames, and `b` is added to the packet's number. */
void speaker_frames(const struct step *step, struct sim_datagram *packet);
/* The bytes are any packet, less its ending. Its ids are exclusive-ored with the channel's. */
void speaker_other(const struct step *step, struct sim_datagram *packet);

/* For making seeds: puts markers in place of the words that they stand for. */
void speaker_mark(uint8_t *bytes, size_t length);

#endif
