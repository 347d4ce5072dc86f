/* A device's key and policy, from its string or its options, and what needs a key. */
#include <stdio.h>

#include "kinds.h"

SUITE(policy);

struct choice {
	const char *keys; /* For the string. */
	bool key_in_string;
	bool key_in_options;
	uint32_t policy;
};

static int
open_with(struct choice choice, struct wharf_device **device)
{
	const struct wharf_device_options options = {
		.size = sizeof(options),
		.key_file = choice.key_in_options ? network_key_file() : NULL,
		.policy = choice.policy};
	char spec[128];

	snprintf(spec, sizeof(spec), "sim%s%s%s", choice.keys, choice.key_in_string ? ",key=" : "",
		 choice.key_in_string ? network_key_file() : "");
	return wharf_device_open(spec, &options, device);
}

Test(policy, device_has_what_it_was_given_or_encrypts_if_it_has_a_key)
{
	static const struct {
		struct choice choice;
		uint32_t policy;
	} cases[] = {
		{{.keys = ""}, WHARF_POLICY_PLAIN},
		{{.keys = ",policy=none"}, WHARF_POLICY_PLAIN},
		{{"", .key_in_string = true}, WHARF_POLICY_ENCRYPTED},
		{{"", .key_in_options = true}, WHARF_POLICY_ENCRYPTED},
		{{",policy=plain", .key_in_string = true}, WHARF_POLICY_PLAIN},
		{{",policy=signed", .key_in_options = true}, WHARF_POLICY_SIGNED},
		{{",policy=encrypted", .key_in_string = true}, WHARF_POLICY_ENCRYPTED},
		{{"", .key_in_string = true, .policy = WHARF_POLICY_SIGNED}, WHARF_POLICY_SIGNED},
		{{"", .key_in_options = true, .policy = WHARF_POLICY_NONE}, WHARF_POLICY_PLAIN},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct wharf_device_info info = {.size = sizeof(info)};
		struct wharf_device *device;

		OK(open_with(cases[i].choice, &device));
		OK(wharf_device_query(device, &info));
		cr_assert_eq(info.policy, cases[i].policy, "case %zu", i);
		cr_assert_eq((info.flags & WHARF_DEVICE_HAS_KEY) != 0,
			     cases[i].choice.key_in_string || cases[i].choice.key_in_options);
		OK(wharf_device_close(device));
	}
}

Test(policy, what_is_wrong_or_needs_a_key_is_refused_with_the_cure)
{
	static const struct {
		struct choice choice;
		int code;
		const char *words;
	} cases[] = {
		{{.keys = ",policy=signed"}, ENOKEY, "wharf keygen"},
		{{"", .policy = WHARF_POLICY_ENCRYPTED}, ENOKEY, "wharf keygen"},
		{{",policy=secret", .key_in_string = true}, EINVAL, "signed or encrypted"},
		{{",policy=", .key_in_string = true}, EINVAL, "policy"},
		{{",policy=plain,policy=signed", .key_in_string = true}, EINVAL, "policy"},
		{{"", .key_in_string = true, .policy = WHARF_POLICY_ENCRYPTED + 1},
		 EINVAL,
		 "policy"},
		{{",policy=plain", .policy = WHARF_POLICY_PLAIN}, EINVAL, "once"},
		{{"", .key_in_string = true, .key_in_options = true}, EINVAL, "once"},
		{{.keys = ",key="}, EINVAL, "key"},
		{{.keys = ",key=/proc/self/none"}, ENOENT, "wharf keygen"},
		{{.keys = ",key=[/proc/self/no,ne]"}, ENOENT, "'/proc/self/no,ne'"},
		{{.keys = ",key=/proc/self/none,policy=plain"}, ENOENT, "wharf keygen"},
	};
	const struct wharf_device_options reserved = {.size = sizeof(reserved), .reserved = 1};
	struct wharf_endpoint_options options = {.size = sizeof(options)};
	struct wharf_endpoint *endpoint;
	struct wharf_device *device;

	for (size_t i = 0; i < RTE_DIM(cases); i++)
		REFUSED(open_with(cases[i].choice, &device), cases[i].code, cases[i].words);
	REFUSED(wharf_device_open("sim", &reserved, &device), EINVAL, "reserved");

	START(.server_keys = "policy=plain");
	for (options.policy = WHARF_POLICY_SIGNED; options.policy <= WHARF_POLICY_ENCRYPTED;
	     options.policy++)
		REFUSED(wharf_endpoint_open(server->loop, server->cq, &options, &endpoint), ENOKEY,
			"wharf keygen");
	REFUSED(wharf_device_reload_keys(server->device, network_key_file(), 0), EINVAL, "no keys");
	REFUSED(wharf_device_reload_keys(NULL, network_key_file(), 0), EINVAL, "device");
	REFUSED(wharf_device_reload_keys(server->device, NULL, 0), EINVAL, "path");
}
