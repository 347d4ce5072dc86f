/*
 * "Protection" in docs/protocol.md, a second time. It uses no code, layout or constant of the
 * library's, so where the two agree the page is enough to write a peer from.
 */
#ifndef TEST_REFERENCE_H
#define TEST_REFERENCE_H

#include "keys.h"
#include "sim/sim.h"

/* Offsets in a packet. */
enum {
	AT_PROTECTION = 3,
	AT_NUMBER = 4,
	AT_RECEIVER = 8,
	AT_SENDER = 12,
	AT_BODY = 16,
	/* Of a signed word. */
	AT_SITE = 24,
	/* Of a greeting. */
	AT_CLASS = 20,
	AT_LEVEL = 21,
	AT_IDENTITY = 32,
	AT_COOKIE = 40,
	AT_PARAMETERS = 72,
};

/* What a signed greeting says. */
struct party {
	uint32_t id;
	uint64_t identity;
	uint8_t traffic_class;
	uint8_t protection;
	uint8_t nonce[16];
	uint8_t echo[16];
	uint64_t site;
};

/* Of one direction of a channel. */
struct secrets {
	uint8_t packets[32];
	uint8_t proofs[32];
	uint8_t protection;
};

uint64_t number_at(const uint8_t *bytes, size_t size);
/* Returns where it ends. */
uint8_t *number_put(uint8_t *bytes, size_t size, uint64_t value);

void reference_add_checksum(struct sim_datagram *packet);
/* Adds the signature of those keys, and the checksum. */
void reference_sign(struct sim_datagram *packet, const char *keys);
bool reference_is_signed(const struct sim_datagram *packet, const char *keys);

struct party reference_party(const struct sim_datagram *greeting);
/* The protection and the class are the sender's. */
struct secrets reference_secrets(char key, const struct party *sender,
				 const struct party *receiver);
void reference_seal(const struct secrets *secrets, uint64_t number, struct sim_datagram *packet);
/* If it is authentic, it is left in the clear, with a checksum in place of its tag. */
bool reference_open(const struct secrets *secrets, uint64_t number, struct sim_datagram *packet);
/* The packet's 64-bit number. */
uint64_t reference_number(const struct sim_datagram *packet, uint64_t expected);
uint64_t reference_proof(const struct secrets *secrets, uint64_t key, uint64_t token);

#endif
