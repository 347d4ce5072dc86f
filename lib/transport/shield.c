#include "transport/shield.h"

#include <stdlib.h>
#include <string.h>

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <rte_branch_prediction.h>

#include "base/memory.h"

static EVP_MAC_CTX *
open_hmac(void)
{
	const OSSL_PARAM digest[] = {
		OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", strlen("SHA256")),
		OSSL_PARAM_END};
	EVP_MAC *mac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
	EVP_MAC_CTX *context = mac == NULL ? NULL : EVP_MAC_CTX_new(mac);

	EVP_MAC_free(mac);
	if (context != NULL && EVP_MAC_CTX_set_params(context, digest) == 1)
		return context;
	EVP_MAC_CTX_free(context);
	return NULL;
}

/* A provider may ignore a parameter, and run_cipher() sets the nonce by one. */
static bool
heeds_nonces(struct shield_common *common)
{
	uint8_t packets[2][sizeof(struct wire_header) + WIRE_TAG_SIZE] = {0};
	struct shield shield = {.common = common};
	size_t sealed = 0;

	for (uint64_t number = 0; number < RTE_DIM(packets); number++)
		sealed += wf_shield_seal(&shield, number, packets[number],
					 sizeof(struct wire_header));
	wf_shield_rest(&shield);
	return sealed == sizeof(packets) && memcmp(packets[0], packets[1], sizeof(packets[0])) != 0;
}

struct shield_common *
wf_shield_common_create(const struct keyring *keyring, size_t max_datagram)
{
	struct shield_common *common = calloc(1, sizeof(*common) + max_datagram);

	if (common == NULL)
		return NULL;
	common->keyring = *keyring;
	common->room = max_datagram;
	common->cipher = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
	common->hmac = open_hmac();
	if (common->cipher != NULL && common->hmac != NULL && heeds_nonces(common))
		return common;
	wf_shield_common_destroy(common);
	return NULL;
}

void
wf_shield_common_destroy(struct shield_common *common)
{
	if (common == NULL)
		return;
	EVP_CIPHER_free(common->cipher);
	EVP_MAC_CTX_free(common->hmac);
	wf_free_secret(common, sizeof(*common) + common->room);
}

struct shield *
wf_shield_create(struct shield_common *common, const uint8_t nonce[WIRE_NONCE_SIZE])
{
	struct shield *shield = calloc(1, sizeof(*shield));

	if (shield != NULL) {
		shield->common = common;
		memcpy(shield->nonces[DIRECTION_OUT], nonce, WIRE_NONCE_SIZE);
	}
	return shield;
}

static void
forget(struct packet_key *key)
{
	EVP_CIPHER_CTX_free(key->context);
	OPENSSL_cleanse(key, sizeof(*key));
}

void
wf_shield_rest(struct shield *shield)
{
	forget(&shield->keys[DIRECTION_OUT]);
	forget(&shield->keys[DIRECTION_IN]);
}

void
wf_shield_destroy(struct shield *shield)
{
	if (shield == NULL)
		return;
	wf_shield_rest(shield);
	/* The loop's HMAC keeps the last key that it was given. */
	if (shield->proofs_made[DIRECTION_OUT] + shield->proofs_made[DIRECTION_IN] != 0)
		EVP_MAC_init(shield->common->hmac, (const uint8_t[DIGEST_BYTES]){0}, DIGEST_BYTES,
			     NULL);
	wf_free_secret(shield, sizeof(*shield));
}

static bool
derive_secret(struct shield *shield, enum direction direction, const struct shared_key *key,
	      const struct wire_binding *binding)
{
	uint8_t salt[2][WIRE_NONCE_SIZE];

	memcpy(salt[0], shield->nonces[direction], WIRE_NONCE_SIZE);
	memcpy(salt[1], shield->nonces[!direction], WIRE_NONCE_SIZE);
	return wf_derive(key->secret, salt, sizeof(salt), binding, sizeof(*binding),
			 &shield->secrets[direction], sizeof(shield->secrets[direction]));
}

bool
wf_shield_key(struct shield *shield, const struct shared_key *key, struct wire_binding binding)
{
	struct wire_binding back = binding;

	back.sender = binding.receiver;
	back.receiver = binding.sender;
	shield->encrypts = binding.protection == PROTECTION_ENCRYPTED;
	if (!derive_secret(shield, DIRECTION_OUT, key, &binding) ||
	    !derive_secret(shield, DIRECTION_IN, key, &back))
		return false;
	shield->key_id = key->id;
	return true;
}

/* `key` is empty, and stays so if there is no memory. */
static bool
make_key(const struct shield *shield, enum direction direction, uint64_t epoch,
	 struct packet_key *key)
{
	const struct wire_epoch info = {WIRE_LABEL_PACKETS, le64(epoch)};
	uint8_t derived[KEY_BYTES + SHIELD_IV_BYTES];
	bool made;

	key->context = EVP_CIPHER_CTX_new();
	made = key->context != NULL &&
	       wf_derive(shield->secrets[direction].packets, "", 0, &info, sizeof(info), derived,
			 sizeof(derived)) &&
	       EVP_CipherInit_ex2(key->context, shield->common->cipher, derived, NULL,
				  direction == DIRECTION_OUT, NULL) == 1;
	if (made) {
		key->epoch = epoch;
		memcpy(key->iv, derived + KEY_BYTES, SHIELD_IV_BYTES);
	} else {
		forget(key);
	}
	OPENSSL_cleanse(derived, sizeof(derived));
	return made;
}

static inline bool
has_key(const struct packet_key *key, uint64_t number)
{
	return key->context != NULL && key->epoch == number >> WIRE_EPOCH_LOG2;
}

/*
 * GCM, but for getting the tag, or with `tag` checking it. The header is associated data, and so
 * is a signed packet's body.
 */
static inline bool
run_cipher(const struct shield *shield, const struct packet_key *key, uint64_t number,
	   const uint8_t *from, uint8_t *to, size_t length, const uint8_t *tag)
{
	size_t shown = shield->encrypts ? sizeof(struct wire_header) : length;
	uint8_t nonce[SHIELD_IV_BYTES];
	/* A size of -1 sets the whole nonce. EVP_CipherInit_ex2() would add a tenth to the cost. */
	const OSSL_PARAM parameters[] = {
		OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TLS1_IV_FIXED, nonce, SIZE_MAX),
		OSSL_PARAM_octet_string(tag != NULL ? OSSL_CIPHER_PARAM_AEAD_TAG : NULL,
					(void *)tag, WIRE_TAG_SIZE),
		OSSL_PARAM_END};
	rte_le64_t low;
	int written;

	memcpy(nonce, key->iv, sizeof(nonce));
	memcpy(&low, key->iv, sizeof(low));
	low ^= le64(number);
	memcpy(nonce, &low, sizeof(low));
	return EVP_CIPHER_CTX_set_params(key->context, parameters) == 1 &&
	       EVP_CipherUpdate(key->context, NULL, &written, from, (int)shown) == 1 &&
	       (shown == length || EVP_CipherUpdate(key->context, to + shown, &written,
						    from + shown, (int)(length - shown)) == 1) &&
	       EVP_CipherFinal_ex(key->context, to, &written) == 1;
}

size_t
wf_shield_seal(struct shield *shield, uint64_t number, uint8_t *bytes, size_t length)
{
	struct packet_key *key = &shield->keys[DIRECTION_OUT];
	OSSL_PARAM tag[] = {
		OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, bytes + length, WIRE_TAG_SIZE),
		OSSL_PARAM_END};
	/* A nonce that is used twice gives the key away, so the callers are not relied on. */
	bool fit = !shield->spoiled && number >= shield->next_sealed;

	shield->spoiled = false;
	if (likely(fit) && unlikely(!has_key(key, number))) {
		forget(key);
		fit = make_key(shield, DIRECTION_OUT, number >> WIRE_EPOCH_LOG2, key);
	}
	if (unlikely(!fit))
		return wf_packet_spoil(bytes, length);
	shield->next_sealed = number + 1;
	((struct wire_header *)bytes)->protection =
		shield->encrypts ? PROTECTION_ENCRYPTED : PROTECTION_SIGNED;
	if (unlikely(!run_cipher(shield, key, number, bytes, bytes, length, NULL) ||
		     EVP_CIPHER_CTX_get_params(key->context, tag) != 1))
		return wf_packet_spoil(bytes, length);
	return length + WIRE_TAG_SIZE;
}

static inline bool
open_with(const struct shield *shield, const struct packet_key *key, uint64_t number,
	  const uint8_t *bytes, size_t length)
{
	return run_cipher(shield, key, number, bytes, shield->common->clear, length,
			  bytes + length);
}

/* The channel takes the key only once a packet has borne it out, and never goes back. */
static bool
open_in_other_epoch(struct shield *shield, uint64_t number, const uint8_t *bytes, size_t length)
{
	struct packet_key *key = &shield->keys[DIRECTION_IN];
	struct packet_key other = {0};
	bool authentic = make_key(shield, DIRECTION_IN, number >> WIRE_EPOCH_LOG2, &other) &&
			 open_with(shield, &other, number, bytes, length);

	if (authentic && other.epoch >= key->epoch) {
		forget(key);
		*key = other;
		other.context = NULL;
	}
	forget(&other);
	return authentic;
}

const uint8_t *
wf_shield_open(struct shield *shield, uint64_t number, const uint8_t *bytes, size_t length)
{
	const struct packet_key *key = &shield->keys[DIRECTION_IN];
	struct shield_common *common = shield->common;

	if (unlikely(length > common->room))
		return NULL;
	length -= WIRE_TAG_SIZE;
	if (unlikely(likely(has_key(key, number)) ?
			     !open_with(shield, key, number, bytes, length) :
			     !open_in_other_epoch(shield, number, bytes, length)))
		return NULL;
	return shield->encrypts ? memcpy(common->clear, bytes, sizeof(struct wire_header)) : bytes;
}

static bool
make_proof(const struct shield *shield, enum direction direction, struct known_proof *made)
{
	const rte_le64_t claim[] = {le64(made->key), le64(made->token)};
	EVP_MAC_CTX *hmac = shield->common->hmac;
	rte_le64_t digest[DIGEST_BYTES / sizeof(rte_le64_t)];

	if (EVP_MAC_init(hmac, shield->secrets[direction].proofs, DIGEST_BYTES, NULL) != 1 ||
	    EVP_MAC_update(hmac, (const uint8_t *)claim, sizeof(claim)) != 1 ||
	    EVP_MAC_final(hmac, (uint8_t *)digest, NULL, sizeof(digest)) != 1)
		return false;
	made->proof = le64(digest[0]);
	return true;
}

bool
wf_shield_prove(struct shield *shield, enum direction direction, uint64_t key, uint64_t token,
		uint64_t *proof)
{
	struct known_proof *known = shield->known[direction];
	uint64_t count = RTE_MIN(shield->proofs_made[direction], (uint64_t)SHIELD_PROOFS);
	struct known_proof made = {.key = key, .token = token};

	for (uint64_t i = 0; i < count; i++) {
		if (((known[i].key ^ key) | (known[i].token ^ token)) == 0) {
			*proof = known[i].proof;
			return true;
		}
	}
	if (!make_proof(shield, direction, &made))
		return false;
	known[shield->proofs_made[direction]++ % SHIELD_PROOFS] = made;
	*proof = made.proof;
	return true;
}
