#include "queue/terms.h"

#include <string.h>
#include <sys/random.h>

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <rte_common.h>

#include <wharf/loop.h>

#include "base/error.h"
#include "base/sized.h"

int
wf_queue_name_check(const char *name)
{
	size_t length = strnlen(name, WHARF_QUEUE_NAME_MAX + 1);

	if (length == 0)
		return wf_fail(EINVAL, "the queue's name is empty: give it one");
	if (length > WHARF_QUEUE_NAME_MAX)
		return wf_fail(ENAMETOOLONG, "the queue's name is too long: the most is %d bytes",
			       WHARF_QUEUE_NAME_MAX);
	return (int)length;
}

int
wf_queue_mode_read(struct letter_mode *into, uint32_t mode, uint64_t expiry_us)
{
	if (mode > WHARF_QUEUE_MODE_OVERWRITE)
		return wf_fail(
			EINVAL,
			"there is no mode %u: give WHARF_QUEUE_MODE_WAIT or WHARF_QUEUE_MODE_OVERWRITE",
			mode);
	*into = (struct letter_mode){.expiry_us = le64(expiry_us), .mode = (uint8_t)mode};
	return 0;
}

static int
check_policy(uint32_t policy)
{
	if (policy > WHARF_POLICY_ENCRYPTED)
		return wf_fail(EINVAL, "there is no policy %u: give a WHARF_POLICY_* one", policy);
	return 0;
}

int
wf_queue_terms_read(struct letter_terms *terms, const struct wharf_queue_options *options)
{
	struct wharf_queue_options settings;

	if (wf_sized_in(&settings, sizeof(settings), options) < 0 ||
	    check_policy(settings.policy) < 0)
		return -EINVAL;
	*terms = (struct letter_terms){.depth = le64(settings.depth),
				       .bytes = le64(settings.max_bytes),
				       .policy = (uint8_t)settings.policy,
				       .has_secret = settings.token != NULL};
	if (settings.token != NULL && settings.policy == WHARF_POLICY_NONE)
		return wf_fail(
			EINVAL,
			"the token would not be checked under the policy none: drop one of them");
	if (wf_queue_mode_read(&terms->mode, settings.mode, settings.expiry_us) < 0)
		return -EINVAL;
	return settings.token == NULL ? 0 : wf_queue_secret_of(settings.token, terms->secret);
}

int
wf_queue_secret_of(const char *token, uint8_t secret[SECRET_SIZE])
{
	if (token[0] == '\0')
		return wf_fail(EINVAL, "the token is empty: give some text, or NULL for none");
	return SHA256((const uint8_t *)token, strlen(token), secret) == NULL ? wf_fail_memory() : 0;
}

int
wf_queue_policy_on(struct wharf_loop *loop, uint32_t policy)
{
	struct wharf_device_info device = {.size = sizeof(device)};

	if (check_policy(policy) < 0)
		return -EINVAL;
	wharf_device_query(wharf_loop_device(loop), &device);
	if (policy >= WHARF_POLICY_SIGNED && !(device.flags & WHARF_DEVICE_HAS_KEY))
		return wf_fail(
			ENOKEY,
			"a signed or encrypted policy needs a key: give the device a key file");
	return (int)RTE_MAX(policy, device.policy);
}

int
wf_queue_random(void *bytes, size_t size)
{
	if (getrandom(bytes, size, 0) != (ssize_t)size)
		return wf_fail(EIO, "the kernel gave no random numbers: allow getrandom()");
	return 0;
}

bool
wf_queue_prove(const uint8_t secret[SECRET_SIZE], const uint8_t nonce[NONCE_SIZE], const char *name,
	       uint8_t proof[PROOF_SIZE])
{
	uint8_t text[NONCE_SIZE + WHARF_QUEUE_NAME_MAX + 1];
	uint8_t digest[SHA256_DIGEST_LENGTH];
	size_t length = strlen(name);

	memcpy(text, nonce, NONCE_SIZE);
	memcpy(text + NONCE_SIZE, name, length + 1);
	if (HMAC(EVP_sha256(), secret, SECRET_SIZE, text, NONCE_SIZE + length, digest, NULL) ==
	    NULL)
		return false;
	memcpy(proof, digest, PROOF_SIZE);
	return true;
}

#define COUNT(field) offsetof(struct wharf_queue_info, field)

static const size_t counts[] = {
	COUNT(depth),	  COUNT(max_bytes),	    COUNT(expiry_us),
	COUNT(entries),	  COUNT(claimed),	    COUNT(arriving),
	COUNT(bytes),	  COUNT(waiting_producers), COUNT(waiting_consumers),
	COUNT(enqueued),  COUNT(dequeued),	    COUNT(overwritten),
	COUNT(expired),	  COUNT(discarded),	    COUNT(returned),
	COUNT(queued_us), COUNT(transfer_us),
};

_Static_assert(RTE_DIM(counts) == RTE_DIM((struct letter_info){0}.counts), "each has a place");

void
wf_queue_info_pack(const struct wharf_queue_info *info, struct letter_info *packed)
{
	packed->mode = (uint8_t)info->mode;
	packed->policy = (uint8_t)info->policy;
	packed->has_token = (uint8_t)info->has_token;
	packed->handles = le32(info->handles);
	for (size_t i = 0; i < RTE_DIM(counts); i++)
		packed->counts[i] = le64(*(const uint64_t *)((const char *)info + counts[i]));
}

void
wf_queue_info_unpack(const struct letter_info *packed, struct wharf_queue_info *info)
{
	*info = (struct wharf_queue_info){.mode = packed->mode,
					  .policy = packed->policy,
					  .has_token = packed->has_token,
					  .handles = le32(packed->handles)};
	for (size_t i = 0; i < RTE_DIM(counts); i++)
		*(uint64_t *)((char *)info + counts[i]) = le64(packed->counts[i]);
}
