/* The policies of devices, peers, endpoints and regions. */
#ifndef WHARF_CORE_POLICY_H
#define WHARF_CORE_POLICY_H

#include "core/device.h"
#include "transport/channel.h"

static inline uint8_t
wf_policy_protection(uint32_t policy)
{
	return policy <= WHARF_POLICY_PLAIN ? PROTECTION_NONE : policy - WHARF_POLICY_PLAIN;
}

/* What a region or an endpoint asks of a request. */
struct demand {
	uint64_t token;
	bool has_token;
	uint8_t protection;
};

enum wire_result wf_demand_judge_protected(const struct demand *demand,
					   const struct channel *channel, uint64_t key,
					   uint64_t presented);

/* `presented` is a token, or on a protected channel its proof. Words compare in constant time. */
static inline enum wire_result
wf_demand_judge(const struct demand *demand, const struct channel *channel, uint64_t key,
		uint64_t presented)
{
	if (unlikely((demand->protection | channel->protection) != PROTECTION_NONE))
		return wf_demand_judge_protected(demand, channel, key, presented);
	return unlikely(demand->token != presented) && demand->has_token ? RESULT_BAD_TOKEN :
									   RESULT_OK;
}

/* Whether there is such a policy, and the device can have it. */
int wf_policy_check(const struct wharf_device *device, uint32_t policy);

/* Gives a device that is opening its keys and its policy. */
int wf_policy_read(struct wharf_device *device, const struct spec *spec,
		   const struct wharf_device_options *options);
/* The same, but for reading the key file. */
int wf_policy_choose(struct wharf_device *device, const struct spec *spec,
		     const struct wharf_device_options *options);

#endif
