/*
 * The puppet, with a key. It signs, seals and opens by reference.h alone, and checks the
 * signature or tag of every packet that it reads from lab.near.
 */
#ifndef TEST_OUTSIDER_H
#define TEST_OUTSIDER_H

#include "stage.h"

/* Sends one packet, and gives the loop time to answer. The capture is emptied first. */
#define TELL(...) outsider_tell(FRAMES(__VA_ARGS__))
/* The capture must have these frames, byte for byte, next to each other in one packet. */
#define TOLD(...) CHECK(outsider_was_told(FRAMES(__VA_ARGS__)), "those bytes were not sent")
#define RESULT(number, result)                                                                     \
	stage_check_count(HERE, "the result", outsider_result(number), RESULT_##result)

/* Large enough to draw a signed word. */
#define PADDED_PING BARE(FRAME_PING, 40)

#define PROOF(remote)	       reference_proof(&outsider.out, (remote).key, (remote).token)
#define PROVED(remote, offset) U64((remote).key), U64(PROOF(remote)), U64(offset)
#define PROVED_WRITE(number, offset, payload)                                                      \
	REQUEST(WIRE_OP_WRITE, number, REQUEST_PLACE, payload, PROVED(lab.near.region, offset))

/* A test may change any of these, and the puppet's address and flags, between packets. */
extern struct outsider {
	const char *keys;
	struct party self;
	struct party near;
	struct secrets out;
	struct secrets in;
	uint64_t next;
	uint64_t newest; /* Of the packets that it has opened. */
} outsider;

/* A stage on which lab.near is aimed at an outsider that will ask for that level. */
void outsider_enter(struct role near, enum level level);
/* The same, with a channel open. */
void outsider_enter_connected(enum level level);
/* Takes a new id and a new nonce. */
void outsider_renew(void);
void outsider_connect(void);
/* Answers the HELLO that lab.near is about to send, and its CONFIRM. */
void outsider_accept(void);
/* Learns lab.near's id and nonce from its newest greeting of that type. */
void outsider_heed(enum packet_type type, const char *keys);

/* These make a packet that is ready to send. A greeting at the level PLAIN is not signed. */
struct sim_datagram *outsider_greeting(enum packet_type type);
struct sim_datagram *outsider_word(enum packet_type type, uint32_t number, uint64_t word,
				   uint64_t site);
struct sim_datagram *outsider_frames(const struct frame *frames);

void outsider_tell(const struct frame *frames);
bool outsider_was_told(const struct frame *frames);
int outsider_result(uint64_t number);

#endif
