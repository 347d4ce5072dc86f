#include "reference.h"

#include <string.h>

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "check.h"

#define DIGEST	  32
#define TAG	  16
#define CHECKSUM  4
#define SIGNATURE 40
#define NONCES	  0x81

uint64_t
number_at(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | bytes[size];
	return value;
}

uint8_t *
number_put(uint8_t *bytes, size_t size, uint64_t value)
{
	for (; size > 0; size--, value >>= 8)
		*bytes++ = (uint8_t)value;
	return bytes;
}

static void
hmac(const void *key, size_t key_size, const void *bytes, size_t length, uint8_t digest[DIGEST])
{
	CHECK(HMAC(EVP_sha256(), key, (int)key_size, bytes, length, digest, NULL) != NULL,
	      "HMAC failed");
}

/* RFC 5869, spelled out, since the library has libcrypto's. No salt is one of zeros. */
static void
hkdf(const uint8_t key[32], const uint8_t *salt, const void *info, size_t info_size, void *derived,
     size_t size)
{
	static const uint8_t zeros[DIGEST];
	uint8_t extracted[DIGEST];
	uint8_t block[DIGEST];

	hmac(salt != NULL ? salt : zeros, DIGEST, key, 32, extracted);
	for (size_t done = 0; done < size; done += DIGEST) {
		uint8_t input[128];
		uint8_t *at = done == 0 ? input : mempcpy(input, block, DIGEST);

		at = number_put(mempcpy(at, info, info_size), 1, done / DIGEST + 1);
		hmac(extracted, DIGEST, input, at - input, block);
		memcpy((uint8_t *)derived + done, block, RTE_MIN(size - done, (size_t)DIGEST));
	}
}

void
reference_add_checksum(struct sim_datagram *packet)
{
	uint32_t sum = UINT32_MAX;

	for (uint32_t i = 0; i < packet->length; i++) {
		sum ^= packet->bytes[i];
		for (int bit = 0; bit < 8; bit++)
			sum = sum >> 1 ^ (sum & 1 ? 0x82f63b78 : 0);
	}
	number_put(packet->bytes + packet->length, CHECKSUM, ~sum);
	packet->length += CHECKSUM;
}

void
reference_sign(struct sim_datagram *packet, const char *keys)
{
	uint8_t *ids = memset(packet->bytes + packet->length, 0, SIGNATURE);
	uint8_t *tags = ids + 8;

	packet->bytes[AT_PROTECTION] = 1;
	for (size_t i = 0; keys[i] != '\0'; i++) {
		const struct key key = key_named(keys[i]);

		hkdf(key.bytes, NULL, "wharf 1 id", 10, ids + 4 * i, 4);
		ids[4 * i] |= 1;
	}
	for (size_t i = 0; keys[i] != '\0'; i++) {
		const struct key key = key_named(keys[i]);
		uint8_t signing[32];
		uint8_t digest[DIGEST];

		hkdf(key.bytes, NULL, "wharf 1 signing", 15, signing, sizeof(signing));
		hmac(signing, sizeof(signing), packet->bytes, tags - packet->bytes, digest);
		memcpy(tags + TAG * i, digest, TAG);
	}
	packet->length += SIGNATURE;
	reference_add_checksum(packet);
}

bool
reference_is_signed(const struct sim_datagram *packet, const char *keys)
{
	struct sim_datagram again = *packet;

	if (packet->length < AT_BODY + SIGNATURE + CHECKSUM)
		return false;
	again.length -= SIGNATURE + CHECKSUM;
	reference_sign(&again, keys);
	return memcmp(again.bytes, packet->bytes, packet->length) == 0;
}

struct party
reference_party(const struct sim_datagram *greeting)
{
	const uint8_t *bytes = greeting->bytes;
	const uint8_t *at = bytes + AT_PARAMETERS;
	struct party party = {.id = (uint32_t)number_at(bytes + AT_SENDER, 4),
			      .identity = number_at(bytes + AT_IDENTITY, 8),
			      .traffic_class = bytes[AT_CLASS],
			      .protection = bytes[AT_LEVEL]};

	while (at[0] != NONCES) {
		at += number_at(at + 2, 2);
		CHECK(at < bytes + greeting->length - SIGNATURE - CHECKSUM, "it has no NONCES");
	}
	memcpy(party.nonce, at + 4, 16);
	memcpy(party.echo, at + 20, 16);
	party.site = number_at(at + 36, 8);
	return party;
}

struct secrets
reference_secrets(char key, const struct party *sender, const struct party *receiver)
{
	const struct key shared = key_named(key);
	struct secrets secrets;
	uint8_t salt[32];
	uint8_t info[64];
	uint8_t *at = mempcpy(info, "wharf 1 channel", 16);

	memcpy(mempcpy(salt, sender->nonce, 16), receiver->nonce, 16);
	at = number_put(number_put(at, 1, sender->protection), 1, sender->traffic_class);
	at = number_put(number_put(at, 4, sender->id), 8, sender->identity);
	at = number_put(number_put(at, 4, receiver->id), 8, receiver->identity);
	hkdf(shared.bytes, salt, info, at - info, &secrets, 64);
	secrets.protection = sender->protection;
	return secrets;
}

/* In place. The tag follows the packet's length. */
static bool
run_gcm(const struct secrets *secrets, uint64_t number, struct sim_datagram *packet, int seals)
{
	EVP_CIPHER_CTX *gcm = EVP_CIPHER_CTX_new();
	int shown = secrets->protection == 2 ? AT_BODY : (int)packet->length;
	uint8_t *hidden = packet->bytes + shown;
	uint8_t *tag = packet->bytes + packet->length;
	uint8_t info[24];
	uint8_t derived[32 + 12];
	uint8_t *iv = derived + 32;
	bool done;
	int count;

	number_put(mempcpy(info, "wharf 1 packets", 16), 8, number >> 22);
	hkdf(secrets->packets, NULL, info, sizeof(info), derived, sizeof(derived));
	number_put(iv, 8, number_at(iv, 8) ^ number);
	done = EVP_CipherInit(gcm, EVP_aes_256_gcm(), derived, iv, seals) &&
	       EVP_CipherUpdate(gcm, NULL, &count, packet->bytes, shown) &&
	       EVP_CipherUpdate(gcm, hidden, &count, hidden, (int)(tag - hidden)) &&
	       (seals || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, TAG, tag)) &&
	       EVP_CipherFinal_ex(gcm, tag, &count) &&
	       (!seals || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, TAG, tag));
	EVP_CIPHER_CTX_free(gcm);
	return done;
}

void
reference_seal(const struct secrets *secrets, uint64_t number, struct sim_datagram *packet)
{
	packet->bytes[AT_PROTECTION] = secrets->protection;
	number_put(packet->bytes + AT_NUMBER, 4, number);
	CHECK(run_gcm(secrets, number, packet, 1), "GCM failed");
	packet->length += TAG;
}

bool
reference_open(const struct secrets *secrets, uint64_t number, struct sim_datagram *packet)
{
	struct sim_datagram clear = *packet;

	if (packet->length < AT_BODY + TAG || packet->bytes[AT_PROTECTION] != secrets->protection)
		return false;
	clear.length -= TAG;
	if (!run_gcm(secrets, number, &clear, 0))
		return false;
	reference_add_checksum(&clear);
	*packet = clear;
	return true;
}

uint64_t
reference_number(const struct sim_datagram *packet, uint64_t expected)
{
	return expected + (int32_t)(number_at(packet->bytes + AT_NUMBER, 4) - expected);
}

uint64_t
reference_proof(const struct secrets *secrets, uint64_t key, uint64_t token)
{
	uint8_t claim[16];
	uint8_t digest[DIGEST];

	number_put(number_put(claim, 8, key), 8, token);
	hmac(secrets->proofs, sizeof(secrets->proofs), claim, sizeof(claim), digest);
	return number_at(digest, 8);
}
