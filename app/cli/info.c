/* wharf info describes the devices and the host. It opens no loop, so it sends nothing. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <rte_common.h>

#include "advice.h"
#include "command.h"
#include "config/config.h"
#include "options.h"
#include "print.h"

#define DEVICES_MAX 256

static const struct usage usage = {
	.name = "wharf info",
	.head = "Usage: wharf [EAL options --] info [options]\n"
		"\n"
		"Prints the devices that can be opened, what each can do, and what would make\n"
		"this host faster. DPDK's ports show when EAL has options. With --dev it opens\n"
		"and describes that device alone. It sends nothing, and changes no setting.\n"
		"\n",
	.tail = "\nExamples:\n"
		"  wharf info\n"
		"  wharf info --dev udp,iface=eth0\n"
		"  wharf -a 0000:3b:00.0 -- info --json | jq .devices\n",
	.rows =
		(const struct option_row[]){
			{"json", NULL, "Print one JSON object", .kind = OPTION_SWITCH}, {0}},
};

static const struct {
	uint32_t flag;
	const char *name;
} capabilities[] = {
	{WHARF_DEVICE_MULTI_QUEUE, "multi-queue"},
	{WHARF_DEVICE_OFFLOADS, "offloads"},
	{WHARF_DEVICE_GLOBAL_ATOMICS, "global-atomics"},
	{WHARF_DEVICE_SHARES_MEMORY, "shares-memory"},
	{WHARF_DEVICE_HAS_KEY, "key"},
};

struct survey {
	struct wharf_device_info devices[DEVICES_MAX];
	unsigned int device_count;
	struct host host;
	struct advice advice;
};

static int
discover(struct survey *survey, struct fault *fault)
{
	for (; survey->device_count < DEVICES_MAX; survey->device_count++) {
		struct wharf_device_info *info = &survey->devices[survey->device_count];
		int error;

		info->size = sizeof(*info);
		error = wharf_device_discover(survey->device_count, info);
		if (error != 0)
			return error == -ENOENT ? 0 : fault_from_wharf(fault);
	}
	return 0;
}

static int
describe_chosen(struct survey *survey, const struct options *options, struct fault *fault)
{
	struct wharf_device *device;

	if (options_open_caller(options, NULL, &device, fault) != 0)
		return -1;
	survey->devices[0].size = sizeof(survey->devices[0]);
	survey->device_count = 1;
	if (wharf_device_query(device, &survey->devices[0]) != 0)
		fault_from_wharf(fault);
	wharf_device_close(device);
	return fault->status == 0 ? 0 : -1;
}

static void
print_device(const struct wharf_device_info *device)
{
	int named = 0;

	printf("%s: %s\n", device->spec, device->description);
	printf("  link           %s\n", device->flags & WHARF_DEVICE_LINK_UP ? "up" : "down");
	printf("  capabilities  ");
	for (size_t i = 0; i < RTE_DIM(capabilities); i++)
		if (device->flags & capabilities[i].flag)
			named += printf(" %s", capabilities[i].name) > 0;
	puts(named > 0 ? "" : " none");
	if (device->flags & WHARF_DEVICE_HAS_KEY)
		printf("  policy         %s\n", wf_policy_name(device->policy));
	printf("  packets        MTU %u, datagrams of %u bytes, messages of %u in one\n",
	       device->mtu, device->max_datagram, device->max_one_packet);
	printf("  requests       up to %s, in %u pieces\n", print_bytes(device->max_length).text,
	       device->max_list);
	printf("  loops          up to %u\n", device->max_loops);
	if (device->least_offload != 0)
		printf("  offload        from %s\n", print_bytes(device->least_offload).text);
	putchar('\n');
}

static struct words
limit_words(int64_t bytes)
{
	if (bytes == HOST_UNKNOWN)
		return (struct words){"unknown"};
	return bytes == HOST_UNLIMITED ? (struct words){"unlimited"} : print_bytes(bytes);
}

static const char *
known(const char *word)
{
	return word[0] != '\0' ? word : "unknown";
}

static void
print_host(const struct host *host)
{
	puts("This host");
	printf("  CPUs           %d, governor %s\n", host->cpus, known(host->governor));
	printf("  sockets        receive buffers %s, send buffers %s\n",
	       limit_words(host->rmem_max).text, limit_words(host->wmem_max).text);
	printf("  hugepages      ");
	if (host->hugepages > 0)
		printf("%" PRId64 " of %s, %" PRId64 " free", host->hugepages,
		       limit_words(host->hugepage_bytes).text, host->hugepages_free);
	else
		printf("none");
	printf("; transparent: %s\n", known(host->transparent_hugepages));
	printf("  locked memory  %s\n", limit_words(host->locked_bytes).text);
	for (unsigned int i = 0; i < host->interface_count; i++)
		printf("  interface      %s, MTU %d\n", print_name(host->interfaces[i].name).text,
		       host->interfaces[i].mtu);
	putchar('\n');
}

static void
print_survey(const struct survey *survey)
{
	for (unsigned int i = 0; i < survey->device_count; i++)
		print_device(&survey->devices[i]);
	print_host(&survey->host);
	puts(survey->advice.count != 0 ? "To go faster" : "No setting was found to hold it back.");
	for (unsigned int i = 0; i < survey->advice.count; i++)
		printf("  %s:\n    %s\n", survey->advice.tips[i].finding,
		       survey->advice.tips[i].cure);
}

static json_t *
device_json(const struct wharf_device_info *device)
{
	const bool has_key = device->flags & WHARF_DEVICE_HAS_KEY;
	json_t *names = json_array();

	for (size_t i = 0; i < RTE_DIM(capabilities); i++)
		if (device->flags & capabilities[i].flag)
			json_array_append_new(names, json_string(capabilities[i].name));
	/* clang-format off */
	return json_pack("{ss ss ss sb so ss* si si si si si sI si}",
			 "driver", device->driver,
			 "spec", device->spec,
			 "description", device->description,
			 "link_up", device->flags & WHARF_DEVICE_LINK_UP,
			 "capabilities", names,
			 "policy", has_key ? wf_policy_name(device->policy) : NULL,
			 "mtu", device->mtu,
			 "max_datagram", device->max_datagram,
			 "max_one_packet", device->max_one_packet,
			 "max_loops", device->max_loops,
			 "max_list", device->max_list,
			 "max_length", (json_int_t)device->max_length,
			 "least_offload", device->least_offload);
	/* clang-format on */
}

static json_t *
number_json(int64_t number)
{
	if (number == HOST_UNKNOWN)
		return json_null();
	return number == HOST_UNLIMITED ? json_string("unlimited") : json_integer(number);
}

static json_t *
word_json(const char *word)
{
	return word[0] != '\0' ? json_string(word) : json_null();
}

static json_t *
host_json(const struct host *host)
{
	json_t *interfaces = json_array();

	for (unsigned int i = 0; i < host->interface_count; i++)
		json_array_append_new(interfaces,
				      json_pack("{ss si}", "name", host->interfaces[i].name, "mtu",
						host->interfaces[i].mtu));
	/* clang-format off */
	return json_pack("{si so so so so so so so so so so}",
			 "cpus", host->cpus,
			 "governor", word_json(host->governor),
			 "rmem_max", number_json(host->rmem_max),
			 "wmem_max", number_json(host->wmem_max),
			 "hugepage_bytes", number_json(host->hugepage_bytes),
			 "hugepages", number_json(host->hugepages),
			 "hugepages_free", number_json(host->hugepages_free),
			 "transparent_hugepages", word_json(host->transparent_hugepages),
			 "locked_bytes", number_json(host->locked_bytes),
			 "ptrace_scope", number_json(host->ptrace_scope),
			 "interfaces", interfaces);
	/* clang-format on */
}

static json_t *
survey_json(const struct survey *survey)
{
	json_t *devices = json_array();
	json_t *tips = json_array();

	for (unsigned int i = 0; i < survey->device_count; i++)
		json_array_append_new(devices, device_json(&survey->devices[i]));
	for (unsigned int i = 0; i < survey->advice.count; i++) {
		const struct tip *tip = &survey->advice.tips[i];

		json_array_append_new(tips, json_pack("{ss ss ss}", "topic", tip->topic, "finding",
						      tip->finding, "cure", tip->cure));
	}
	return json_pack("{ss so so so}", "version", wharf_version(), "devices", devices, "host",
			 host_json(&survey->host), "advice", tips);
}

static int
inform(struct call *call, const struct options *options, bool json, struct fault *fault)
{
	static struct survey survey;

	/* First, since EAL takes hugepages and chooses CPUs. */
	host_read(&survey.host);
	if (command_start_eal(call, &options->config, fault) != 0)
		return -1;
	if (options->config.dev != NULL ? describe_chosen(&survey, options, fault) :
					  discover(&survey, fault))
		return -1;
	advice_give(&survey.advice, &survey.host, survey.devices, survey.device_count);
	if (json)
		return print_json(survey_json(&survey), fault);
	print_survey(&survey);
	return 0;
}

static int
run(struct call *call, struct fault *fault)
{
	struct options options;
	bool json = false;
	int result = options_parse(&options, &usage, &json, call->argc, call->argv, fault);

	if (result == 0)
		result = inform(call, &options, json, fault);
	options_free(&options);
	return result;
}

const struct command command_info = {
	.name = "info",
	.summary = "Describe the devices, and what would make this host faster",
	.run = run,
};
