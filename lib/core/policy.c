#include "core/policy.h"

#include "base/error.h"
#include "common/spec.h"
#include "core/flow/outbound.h"
#include "core/keys.h"

_Static_assert(WHARF_POLICY_ENCRYPTED - WHARF_POLICY_PLAIN == PROTECTION_ENCRYPTED, "same order");

static const char *const names[] = {
	[WHARF_POLICY_NONE] = "none",
	[WHARF_POLICY_PLAIN] = "plain",
	[WHARF_POLICY_SIGNED] = "signed",
	[WHARF_POLICY_ENCRYPTED] = "encrypted",
};

enum wire_result
wf_demand_judge_protected(const struct demand *demand, const struct channel *channel, uint64_t key,
			  uint64_t presented)
{
	uint64_t proof;

	/* First, so that nobody who lacks the key can try tokens. */
	if (channel->protection < demand->protection)
		return RESULT_BAD_POLICY;
	if (!demand->has_token)
		return RESULT_OK;
	if (!wf_shield_prove(channel->shield, DIRECTION_IN, key, demand->token, &proof))
		return RESULT_FAILED;
	return proof == presented ? RESULT_OK : RESULT_BAD_TOKEN;
}

int
wf_policy_check(const struct wharf_device *device, uint32_t policy)
{
	if (policy >= RTE_DIM(names))
		return wf_fail(EINVAL, "there is no policy %u: give a WHARF_POLICY_* one", policy);
	if (policy > WHARF_POLICY_PLAIN && !device->has_key)
		return wf_fail(
			ENOKEY,
			"the policy %s needs a key: make a file with `wharf keygen`, and open the device with it",
			names[policy]);
	return 0;
}

static int
read_name(const char *name, uint32_t *policy)
{
	for (*policy = WHARF_POLICY_NONE; *policy < RTE_DIM(names); ++*policy) {
		if (strcmp(name, names[*policy]) == 0)
			return 0;
	}
	return wf_fail(EINVAL, "policy=%.40s is wrong: give none, plain, signed or encrypted",
		       name);
}

int
wf_policy_choose(struct wharf_device *device, const struct spec *spec,
		 const struct wharf_device_options *options)
{
	const char *name = wf_spec_text(spec, "policy");
	const char *path = wf_spec_text(spec, "key");
	uint32_t policy = options->policy;

	if ((name != NULL && policy != WHARF_POLICY_DEFAULT) ||
	    (path != NULL && options->key_file != NULL))
		return wf_fail(
			EINVAL,
			"the key or the policy is in the device's string and in its options too: give it once");
	if (name != NULL && read_name(name, &policy) < 0)
		return -EINVAL;
	device->has_key = path != NULL || options->key_file != NULL;
	if (policy == WHARF_POLICY_DEFAULT && device->has_key)
		policy = WHARF_POLICY_ENCRYPTED;
	device->policy = RTE_MAX(policy, (uint32_t)WHARF_POLICY_PLAIN);
	return wf_policy_check(device, policy);
}

int
wf_policy_read(struct wharf_device *device, const struct spec *spec,
	       const struct wharf_device_options *options)
{
	const char *path =
		options->key_file != NULL ? options->key_file : wf_spec_text(spec, "key");
	int error = wf_policy_choose(device, spec, options);

	return error < 0 || path == NULL ? error : wf_keys_read(path, &device->keyring);
}

static int
set_policy(struct wharf_loop *loop, struct peer *peer, void *policy)
{
	peer->protection = wf_policy_protection(*(const enum wharf_policy *)policy);
	wf_routes_forget(loop);
	return 0;
}

int
wharf_peer_set_policy(struct wharf_loop *loop, wharf_peer_t peer, enum wharf_policy policy)
{
	int error;

	WF_REQUIRE(loop);
	error = wf_policy_check(loop->device, policy);
	if (error < 0)
		return error;
	return wf_peer_call(loop, peer, set_policy, &policy);
}

/* Returns the policy. */
static int
find_weakest(struct wharf_loop *loop, struct peer *peer, void *unused __rte_unused)
{
	int weakest = INT_MAX;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		const struct circuit *circuit =
			wf_circuit_find(loop, &peer->address, traffic_class);

		if (circuit != NULL && wf_channel_has_opened(&circuit->channel))
			weakest =
				RTE_MIN(weakest, WHARF_POLICY_PLAIN + circuit->channel.protection);
	}
	if (weakest == INT_MAX)
		return wf_fail(ENOTCONN,
			       "no channel is open to that peer: send it a request first");
	return weakest;
}

int
wharf_peer_policy(struct wharf_loop *loop, wharf_peer_t peer, enum wharf_policy *policy)
{
	int result;

	WF_REQUIRE(loop);
	WF_REQUIRE(policy);
	result = wf_peer_call(loop, peer, find_weakest, NULL);
	if (result < 0)
		return result;
	*policy = result;
	return 0;
}
