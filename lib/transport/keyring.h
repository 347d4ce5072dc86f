/*
 * A loop's shared keys. They sign the packets that are about a channel, and so must be judged
 * before it has keys of its own or after it has lost them. Those on a channel are shield.h's.
 */
#ifndef WHARF_TRANSPORT_KEYRING_H
#define WHARF_TRANSPORT_KEYRING_H

#include "base/key_file.h"
#include "transport/packet.h"

#define DIGEST_BYTES 32

struct shared_key {
	uint32_t id; /* Never 0. */
	uint8_t secret[KEY_BYTES];
	uint8_t signing[DIGEST_BYTES];
};

/* Whoever has one wipes it. All zero is empty. */
struct keyring {
	unsigned int count;
	struct shared_key at[WIRE_SIGNERS]; /* The older first. */
};

/* False if there is no memory, as for the two primitives below. */
bool wf_keyring_make(struct keyring *keyring, const struct key_file *file);

/* NULL if it has none with that id. */
const struct shared_key *wf_keyring_find(const struct keyring *keyring, uint32_t id);

/* Ends a packet with the signature of `count` keys, and returns its length. */
size_t wf_keys_sign(const struct shared_key *keys, unsigned int count, struct writer *writer);

/* The key under which a packet that has a signature is authentic, or NULL. */
const struct shared_key *wf_keyring_verify(const struct keyring *keyring,
					   const struct packet *packet);

/* HKDF and HMAC, with SHA-256. */
bool wf_derive(const uint8_t secret[KEY_BYTES], const void *salt, size_t salt_size,
	       const void *info, size_t info_size, void *derived, size_t size);
bool wf_authenticate(const void *key, const void *bytes, size_t length, void *tag, size_t size);

#endif
