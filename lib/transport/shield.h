/*
 * What makes a channel signed or encrypted: AES-256-GCM on its packets of frames, and proofs in
 * place of its tokens, under keys that are the channel's own, and one direction's.
 * docs/protocol.md has the derivations.
 */
#ifndef WHARF_TRANSPORT_SHIELD_H
#define WHARF_TRANSPORT_SHIELD_H

#include <openssl/types.h>

#include "transport/keyring.h"

#define SHIELD_IV_BYTES 12
#define SHIELD_PROOFS	4

enum direction {
	DIRECTION_OUT,
	DIRECTION_IN,
	DIRECTIONS,
};

/* What a loop's shields share. */
struct shield_common {
	struct keyring keyring;
	EVP_CIPHER *cipher;
	EVP_MAC_CTX *hmac;
	size_t room;
	uint8_t clear[]; /* The packet that was last decrypted. */
};

/* The key of one epoch. It is made when a packet needs it, and a channel at rest has none. */
struct packet_key {
	EVP_CIPHER_CTX *context;
	uint64_t epoch;
	uint8_t iv[SHIELD_IV_BYTES];
};

struct shield {
	struct shield_common *common;
	bool encrypts;
	bool spoiled;	      /* The packet that is being written lacks a proof. */
	uint64_t next_sealed; /* No number below it is ever sealed again. */
	struct packet_key keys[DIRECTIONS];
	/* The latest. A proof is needed for every packet, and costs about as much as its cipher. */
	uint64_t proofs_made[DIRECTIONS];
	struct known_proof {
		uint64_t key;
		uint64_t token;
		uint64_t proof;
	} known[DIRECTIONS][SHIELD_PROOFS];
	struct direction_secret {
		uint8_t packets[DIGEST_BYTES];
		uint8_t proofs[DIGEST_BYTES];
	} secrets[DIRECTIONS];

	/* From the handshake, each by the direction in which it was sent. */
	uint8_t nonces[DIRECTIONS][WIRE_NONCE_SIZE];
	uint64_t sites[DIRECTIONS];
	uint32_t key_id;
};

/* For datagrams of up to that size. NULL if there is no memory, or libcrypto will not do. */
struct shield_common *wf_shield_common_create(const struct keyring *keyring, size_t max_datagram);
void wf_shield_common_destroy(struct shield_common *common);

/* With a nonce that was never used. NULL if there is no memory. */
struct shield *wf_shield_create(struct shield_common *common, const uint8_t nonce[WIRE_NONCE_SIZE]);
void wf_shield_destroy(struct shield *shield);
/* Frees what it can make again. */
void wf_shield_rest(struct shield *shield);

/* Once it has the peer's nonce. `binding` is for DIRECTION_OUT. False if there is no memory. */
bool wf_shield_key(struct shield *shield, const struct shared_key *key,
		   struct wire_binding binding);

/*
 * Protects a packet of frames in place, and returns its new length. If that cannot be done, the
 * packet becomes one that nobody takes, and so is lost.
 */
size_t wf_shield_seal(struct shield *shield, uint64_t number, uint8_t *bytes, size_t length);

/*
 * The header and frames of a packet, in the clear, until the loop opens another. If it is not
 * authentic, NULL, and nothing has changed. `length` includes the header and the tag.
 */
const uint8_t *wf_shield_open(struct shield *shield, uint64_t number, const uint8_t *bytes,
			      size_t length);

/* What stands on the wire for the token of a region's key. False if there is no memory. */
bool wf_shield_prove(struct shield *shield, enum direction direction, uint64_t key, uint64_t token,
		     uint64_t *proof);

#endif
