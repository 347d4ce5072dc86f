/* What a mock says and hears on a lossless channel, between the two sides' endpoints 0. */
#ifndef TEST_SHM_SPEECH_H
#define TEST_SHM_SPEECH_H

#include "mock.h"

/* Adds a frame to the draft, and is that: ADD(mock, RAIL, rail, RAIL_OFFER)->serial = 1. */
#define ADD(mock, type, name, code)                                                                \
	((struct wire_##name *)speech_add(mock, FRAME_##type, code, sizeof(struct wire_##name)))

/* Skips what the victim says up to a frame of that type, and is that until the next is heard. */
#define HEAR(mock, type, name) ((const struct wire_##name *)speech_hear(mock, FRAME_##type))

/* A new mock, with its channel open. */
struct mock *speech_open(struct wharf_loop *victim);
/* Opens another channel on the same pipe. */
void speech_greet(struct mock *mock);

/* Starts the draft of the next packet, which names the flow. */
void speech_begin(struct mock *mock);
/* The frame is zeros, but for its header. */
void *speech_add(struct mock *mock, uint8_t type, uint8_t code, size_t length);
/* Adds a write or a read of `length` bytes. Returns where the `payload` that it carries goes. */
uint8_t *speech_ask(struct mock *mock, enum wire_op op, struct wharf_remote remote, uint64_t length,
		    size_t payload);
/* Adds what a ping-pong does: that the victim's request `number` is done, and then a message. */
uint8_t *speech_reply(struct mock *mock, uint64_t number, size_t payload);
/* Has the victim take its last message for a prompt reply, as it would on an idle machine. */
void speech_keep_pace(const struct mock *mock);
/* Sends the draft, and returns where it lies. */
uint8_t *speech_say(struct mock *mock);
/* A whole packet, with one write. */
void speech_write(struct mock *mock, struct wharf_remote remote, const void *bytes, size_t length);

const void *speech_hear(struct mock *mock, enum frame_type type);
/* Skips to a packet of that type. Returns its length. */
size_t speech_hear_packet(struct mock *mock, enum packet_type type);

#endif
