#include "transport/keyring.h"

#include <string.h>

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>

_Static_assert(KEY_FILE_KEYS == WIRE_SIGNERS, "each key of a file signs");
_Static_assert(KEY_BYTES == DIGEST_BYTES, "what is derived is derived from again");

bool
wf_derive(const uint8_t secret[KEY_BYTES], const void *salt, size_t salt_size, const void *info,
	  size_t info_size, void *derived, size_t size)
{
	OSSL_PARAM parameters[] = {
		OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)"SHA256", strlen("SHA256")),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret, KEY_BYTES),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SALT, (void *)salt, salt_size),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)info, info_size),
		OSSL_PARAM_END,
	};
	EVP_KDF *hkdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_HKDF, NULL);
	EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
	bool done = context != NULL && EVP_KDF_derive(context, derived, size, parameters) == 1;

	EVP_KDF_CTX_free(context);
	EVP_KDF_free(hkdf);
	return done;
}

bool
wf_authenticate(const void *key, const void *bytes, size_t length, void *tag, size_t size)
{
	uint8_t digest[DIGEST_BYTES];

	if (HMAC(EVP_sha256(), key, DIGEST_BYTES, bytes, length, digest, NULL) == NULL)
		return false;
	memcpy(tag, digest, size);
	OPENSSL_cleanse(digest, sizeof(digest));
	return true;
}

static bool
make_key(struct shared_key *key, const uint8_t secret[KEY_BYTES])
{
	rte_le32_t id;

	memcpy(key->secret, secret, KEY_BYTES);
	if (!wf_derive(secret, "", 0, WIRE_LABEL_ID, strlen(WIRE_LABEL_ID), &id, sizeof(id)))
		return false;
	key->id = le32(id) | 1;
	return wf_derive(secret, "", 0, WIRE_LABEL_SIGNING, strlen(WIRE_LABEL_SIGNING),
			 key->signing, sizeof(key->signing));
}

bool
wf_keyring_make(struct keyring *keyring, const struct key_file *file)
{
	*keyring = (struct keyring){.count = file->count};
	for (unsigned int i = 0; i < file->count; i++) {
		if (!make_key(&keyring->at[i], file->keys[i]))
			return false;
	}
	return true;
}

const struct shared_key *
wf_keyring_find(const struct keyring *keyring, uint32_t id)
{
	for (unsigned int i = 0; i < keyring->count; i++) {
		if (keyring->at[i].id == id)
			return &keyring->at[i];
	}
	return NULL;
}

size_t
wf_keys_sign(const struct shared_key *keys, unsigned int count, struct writer *writer)
{
	struct wire_signature *signature;

	((struct wire_header *)writer->start)->protection = PROTECTION_SIGNED;
	signature = memset(wf_writer_take(writer, sizeof(*signature)), 0, sizeof(*signature));
	for (unsigned int i = 0; i < count; i++)
		signature->ids[i] = le32(keys[i].id);
	for (unsigned int i = 0; i < count; i++) {
		if (!wf_authenticate(keys[i].signing, writer->start,
				     signature->tags[0] - writer->start, signature->tags[i],
				     WIRE_TAG_SIZE))
			return wf_packet_spoil(writer->start, writer->at - writer->start);
	}
	return wf_writer_seal(writer);
}

const struct shared_key *
wf_keyring_verify(const struct keyring *keyring, const struct packet *packet)
{
	static const uint8_t no_tag[WIRE_TAG_SIZE];
	const struct wire_signature *signature = (const void *)packet->end;
	const uint8_t *start = (const uint8_t *)packet->header;
	unsigned int chosen = wf_keyring_find(keyring, le32(signature->ids[1])) != NULL;
	const struct shared_key *key = wf_keyring_find(keyring, le32(signature->ids[chosen]));
	uint8_t tag[WIRE_TAG_SIZE];

	if (key == NULL ||
	    (signature->ids[1] == 0 && memcmp(signature->tags[1], no_tag, sizeof(no_tag)) != 0) ||
	    !wf_authenticate(key->signing, start, signature->tags[0] - start, tag, sizeof(tag)))
		return NULL;
	return CRYPTO_memcmp(tag, signature->tags[chosen], sizeof(tag)) == 0 ? key : NULL;
}
