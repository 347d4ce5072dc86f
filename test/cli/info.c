/* wharf info, and its advice for hosts that this one is not. */
#include <sched.h>

#include "advice.h"
#include "owner.h"

CLI_SUITE(info);

static json_t *
part(struct program *run, const char *key)
{
	cr_assert_eq(rows(run), 1);
	return json_object_get(json_array_get(run->rows, 0), key);
}

/* Of the array's objects, the one whose `key` is `value`, or NULL. */
static json_t *
find(json_t *array, const char *key, const char *value)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		json_t *each = json_array_get(array, i);

		if (strcmp(json_string_value(json_object_get(each, key)), value) == 0)
			return each;
	}
	return NULL;
}

static json_int_t
integer(json_t *object, const char *key)
{
	cr_assert(json_is_integer(json_object_get(object, key)), "%s is no integer", key);
	return json_integer_value(json_object_get(object, key));
}

static json_int_t
printed(const char *command)
{
	return strtoll(RUN(0, "%s", command)->out, NULL, 10);
}

Test(info, reads_the_host_and_finds_the_devices)
{
	struct program *run = RUN(0, "prlimit --memlock=32768 $WHARF info --json");
	json_t *host = part(run, "host");
	json_t *udp = find(part(run, "devices"), "driver", "udp");

	cr_assert(integer(udp, "mtu") == 1500 && integer(udp, "max_length") == WHARF_LENGTH_MAX);
	cr_assert_null(find(part(run, "devices"), "driver", "ethdev"));
	cr_assert_gt(integer(find(part(run, "devices"), "driver", "shm"), "least_offload"), 0);
	cr_assert_null(find(part(run, "advice"), "topic", "shm"));
	cr_assert_eq(integer(host, "locked_bytes"), 32768);
	cr_assert_eq(integer(host, "cpus"), printed("nproc"));
	cr_assert_eq(integer(host, "rmem_max"), printed("cat /proc/sys/net/core/rmem_max"));
	cr_assert_eq(integer(find(json_object_get(host, "interfaces"), "name", "lo"), "mtu"),
		     printed("cat /sys/class/net/lo/mtu"));
	run = RUN(0, "taskset -c %d $WHARF info", sched_getcpu());
	EXPECT_TEXT(run->out, "take turns:\n    give it two or more");
	EXPECT_TEXT(run->out, "udp: Kernel UDP sockets\n");
	EXPECT_TEXT(run->out, "\n  interface      lo, MTU ");
}

Test(info, shows_the_ports_of_eal_or_one_device)
{
	struct program *run =
		RUN(0, "prlimit --memlock=32768 $WHARF --no-huge --no-pci --no-shconf "
		       "--no-telemetry --vdev net_null0 -- info --json");

	cr_assert_not_null(find(part(run, "devices"), "driver", "ethdev"));
	cr_assert_not_null(find(part(run, "advice"), "topic", "locked_memory"));
	RUN(0, "$WHARF keygen key");
	run = RUN(0, "$WHARF info --dev udp,iface=lo --key key --json");
	cr_assert_eq(json_array_size(part(run, "devices")), 1);
	cr_assert_eq(integer(find(part(run, "devices"), "spec", "udp,iface=lo"), "mtu"), 9000);
	cr_assert_not_null(find(part(run, "devices"), "policy", "encrypted"));
	cr_assert_not_null(find(part(run, "advice"), "topic", "shm"));
	EXPECT_TEXT(RUN(0, "$WHARF info --dev udp,shm=auto")->out, " shares-memory\n");
	expect_fault(RUN(1, "$WHARF info --dev udp,iface=absent0"), "absent0");
}

static const char *
topics(const struct host *host, const char *driver, uint32_t flags)
{
	struct wharf_device_info only = {.spec = "udp", .flags = flags, .mtu = 1500};
	static struct advice advice;
	static char text[256];
	char *end = text;

	snprintf(only.driver, sizeof(only.driver), "%s", driver);
	advice_give(&advice, host, &only, 1);
	*end = '\0';
	for (unsigned int i = 0; i < advice.count; i++)
		end = stpcpy(stpcpy(end, i > 0 ? " " : ""), advice.tips[i].topic);
	return text;
}

Test(info, advises_only_what_is_amiss_and_matters_to_a_device)
{
	const struct host tuned = {
		.cpus = 2,
		.rmem_max = 2 * MIB,
		.wmem_max = HOST_UNKNOWN,
		.hugepages = 512,
		.locked_bytes = HOST_UNLIMITED,
		.transparent_hugepages = "madvise",
		.governor = "performance",
		.interfaces = {{"lo", 65536, true}},
		.interface_count = 1,
	};
	const struct host untuned = {
		.cpus = 1,
		.rmem_max = 212992,
		.wmem_max = 212992,
		.locked_bytes = 8 * MIB,
		.ptrace_scope = 1,
		.transparent_hugepages = "never",
		.governor = "powersave",
		.interfaces = {{"eth0", 1500, false}, {"eth1", 9216, false}},
		.interface_count = 2,
	};

	cr_assert_str_empty(topics(&tuned, "udp", WHARF_DEVICE_SHARES_MEMORY));
	cr_assert_str_empty(topics(&tuned, "ethdev", 0));
	cr_assert_str_eq(topics(&untuned, "udp", 0),
			 "rmem_max wmem_max mtu iface shm transparent_hugepages governor cpus");
	cr_assert_str_eq(topics(&untuned, "shm", WHARF_DEVICE_SHARES_MEMORY),
			 "ptrace_scope transparent_hugepages governor cpus");
	cr_assert_str_eq(topics(&untuned, "ethdev", 0),
			 "hugepages transparent_hugepages locked_memory governor cpus");
	cr_assert_str_eq(topics(&untuned, "verbs", 0),
			 "shm transparent_hugepages locked_memory governor cpus");
}
