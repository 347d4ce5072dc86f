/*
 * The baseline for encryption: what libcrypto's AES-256-GCM does on one core, with no Wharf code.
 *
 * The key is set once. Each datagram has a new nonce, a header that is associated data, a body
 * and a tag. All of them stay in the cache. It prints one line of JSON: the slower of sealing and
 * opening, in bytes of body, though some of those would be a protocol's frames and not payload.
 */
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#define HEADER_BYTES 16
#define TAG_BYTES    16
#define NONCE_BYTES  12
#define DATAGRAM_MAX 9000
#define DATAGRAMS    8
#define WARM_UP_S    0.02
#define PER_CLOCK    256

struct datagram {
	_Alignas(64) uint8_t bytes[DATAGRAM_MAX];
	uint8_t nonce[NONCE_BYTES];
	/* Built once: EVP_CIPHER_CTX_ctrl() would build them for each packet. */
	OSSL_PARAM next_nonce[2];
	OSSL_PARAM tag[2];
	OSSL_PARAM tag_and_nonce[3];
};

struct bench {
	EVP_CIPHER_CTX *sealer;
	EVP_CIPHER_CTX *opener;
	int body_bytes;
	uint64_t sealed;
	_Alignas(64) uint8_t plain[DATAGRAM_MAX];
	struct datagram datagrams[DATAGRAMS];
};

static bool
seal(struct bench *bench, struct datagram *datagram)
{
	uint8_t *body = datagram->bytes + HEADER_BYTES;
	EVP_CIPHER_CTX *context = bench->sealer;
	int length;

	memcpy(datagram->nonce, &bench->sealed, sizeof(bench->sealed));
	bench->sealed++;
	return EVP_CIPHER_CTX_set_params(context, datagram->next_nonce) &&
	       EVP_EncryptUpdate(context, NULL, &length, datagram->bytes, HEADER_BYTES) &&
	       EVP_EncryptUpdate(context, body, &length, bench->plain, bench->body_bytes) &&
	       EVP_EncryptFinal_ex(context, body, &length) &&
	       EVP_CIPHER_CTX_get_params(context, datagram->tag);
}

static bool
unseal(struct bench *bench, struct datagram *datagram)
{
	const uint8_t *body = datagram->bytes + HEADER_BYTES;
	EVP_CIPHER_CTX *context = bench->opener;
	int length;

	return EVP_CIPHER_CTX_set_params(context, datagram->tag_and_nonce) &&
	       EVP_DecryptUpdate(context, NULL, &length, datagram->bytes, HEADER_BYTES) &&
	       EVP_DecryptUpdate(context, bench->plain, &length, body, bench->body_bytes) &&
	       EVP_DecryptFinal_ex(context, bench->plain, &length);
}

static double
now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double
bytes_per_second(struct bench *bench, bool (*step)(struct bench *, struct datagram *),
		 double seconds)
{
	double start = now_s();
	uint64_t count = 0;
	double elapsed;

	do {
		for (unsigned int i = 0; i < PER_CLOCK; i++)
			if (!step(bench, &bench->datagrams[count++ % DATAGRAMS]))
				errx(EXIT_FAILURE, "libcrypto failed, or a tag was wrong");
		elapsed = now_s() - start;
	} while (elapsed < seconds);
	return (double)count * bench->body_bytes / elapsed;
}

static EVP_CIPHER_CTX *
open_context(const uint8_t *key, bool seals)
{
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

	if (context == NULL ||
	    !EVP_CipherInit_ex2(context, EVP_aes_256_gcm(), key, NULL, seals, NULL))
		errx(EXIT_FAILURE, "libcrypto gives no AES-256-GCM");
	return context;
}

static void
prepare(struct bench *bench, int datagram_bytes)
{
	uint8_t key[32];

	if (RAND_bytes(key, sizeof(key)) != 1)
		errx(EXIT_FAILURE, "libcrypto gives no random bytes");
	bench->sealer = open_context(key, true);
	bench->opener = open_context(key, false);
	bench->body_bytes = datagram_bytes - HEADER_BYTES - TAG_BYTES;
	/* Each list ends with an entry that stays zero. Setting a nonce so costs less than an init.
	 */
	for (unsigned int i = 0; i < DATAGRAMS; i++) {
		struct datagram *each = &bench->datagrams[i];

		each->next_nonce[0] = OSSL_PARAM_construct_octet_string(
			OSSL_CIPHER_PARAM_AEAD_TLS1_IV_FIXED, each->nonce, SIZE_MAX);
		each->tag[0] = OSSL_PARAM_construct_octet_string(
			OSSL_CIPHER_PARAM_AEAD_TAG, each->bytes + datagram_bytes - TAG_BYTES,
			TAG_BYTES);
		each->tag_and_nonce[0] = each->tag[0];
		each->tag_and_nonce[1] = each->next_nonce[0];
	}
}

int
main(int argc, char **argv)
{
	static struct bench bench;
	long datagram_bytes = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;
	double sealing;
	double opening;

	if (datagram_bytes <= HEADER_BYTES + TAG_BYTES || datagram_bytes > DATAGRAM_MAX ||
	    !(seconds > 0))
		errx(2, "usage: bare_cipher DATAGRAM-BYTES SECONDS, with 33 to %d bytes",
		     DATAGRAM_MAX);
	prepare(&bench, (int)datagram_bytes);
	bytes_per_second(&bench, seal, WARM_UP_S);
	sealing = bytes_per_second(&bench, seal, seconds / 2);
	opening = bytes_per_second(&bench, unseal, seconds / 2);
	printf("{\"bytes_per_s\":%.0f,\"seal_bytes_per_s\":%.0f,\"open_bytes_per_s\":%.0f}\n",
	       sealing < opening ? sealing : opening, sealing, opening);
	EVP_CIPHER_CTX_free(bench.sealer);
	EVP_CIPHER_CTX_free(bench.opener);
	return 0;
}
