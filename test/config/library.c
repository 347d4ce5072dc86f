/* What the variables and the file do to a program that knows nothing of them. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include <wharf/dpdk.h>
#include <wharf/wharf.h>

#include "core/loop.h"
#include "program.h"

TestSuite(library, .init = scratch_enter, .fini = scratch_leave, .timeout = 240);

#define GIVES(call, expected) cr_assert_eq(call, expected, #call ": %s", wharf_error())
#define OK(call)	      GIVES(call, 0)
#define REFUSED(call, code, words)                                                                 \
	do {                                                                                       \
		GIVES(call, -(code));                                                              \
		EXPECT_TEXT(wharf_error(), words);                                                 \
	} while (0)

#define LOOPBACK "udp,ip=127.0.0.1"

static void
configure(const char *text)
{
	write_text("file", text);
	setenv("WHARF_CONFIG", "file", true);
}

static struct wharf_device_info
opened(const char *spec, struct wharf_device_options options)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_device *device;

	options.size = sizeof(options);
	OK(wharf_device_open(spec, &options, &device));
	OK(wharf_device_query(device, &info));
	OK(wharf_device_close(device));
	return info;
}

#define OPENED(spec, ...) opened(spec, (struct wharf_device_options){.context = NULL, __VA_ARGS__})

Test(library, the_program_beats_a_variable_which_beats_the_file)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	uint32_t ours;

	OK(wharf_key_file_edit("ours", WHARF_KEY_FILE_CREATE));
	OK(wharf_key_file_edit("theirs", WHARF_KEY_FILE_CREATE));
	configure("[wharf]\ndev = shm\nkey = ours\npolicy = signed\n[wharfd]\npolicy = plain\n");
	setenv("WHARF_DEV", " " LOOPBACK ",mtu=1280\r", true);
	OK(wharf_device_preview(NULL, &info));
	cr_assert(info.mtu == 1280 && info.policy == WHARF_POLICY_SIGNED);
	info = OPENED("");
	cr_assert(info.mtu == 1280 && info.policy == WHARF_POLICY_SIGNED && info.key_ids[0] != 0);
	ours = info.key_ids[0];

	/* A program that names its device still gets the key. */
	info = OPENED(LOOPBACK ",mtu=1300");
	cr_assert(info.mtu == 1300 && info.policy == WHARF_POLICY_SIGNED &&
		  info.key_ids[0] == ours);
	cr_assert_neq(OPENED(NULL, .key_file = "theirs").key_ids[0], ours);
	cr_assert_neq(OPENED(LOOPBACK ",key=theirs").key_ids[0], ours);
	cr_assert_eq(OPENED(NULL, .policy = WHARF_POLICY_PLAIN).policy, WHARF_POLICY_PLAIN);
	cr_assert_eq(OPENED(LOOPBACK ",policy=encrypted").policy, WHARF_POLICY_ENCRYPTED);
	cr_assert_eq(OPENED("sim").flags & WHARF_DEVICE_HAS_KEY, 0);
}

Test(library, loops_take_what_their_options_leave_out)
{
	struct wharf_loop_options options = {
		.size = sizeof(options), .peer_timeout_us = 9000000, .max_flows = 99};
	struct wharf_device *device;
	struct wharf_loop *loop;

	configure("[wharf]\npeer-timeout = 1\nidle-timeout = 2\nmax-channels = 3\n"
		  "max-host-channels = 4\nmax-flows = 5\nstate-bytes = 6M\npark-bytes = 7M\n");
	setenv("WHARF_IDLE_TIMEOUT", "7", true);
	OK(wharf_device_open(LOOPBACK, NULL, &device));
	OK(wharf_loop_open(device, NULL, &loop));
	cr_assert(loop->transport.timeout_ns == SECOND && loop->transport.idle_ns == 7 * SECOND);
	cr_assert(loop->ledger.size[RESOURCE_CHANNELS] == 3 && loop->ledger.host_channels == 4);
	cr_assert(loop->ledger.size[RESOURCE_FLOWS] == 5 &&
		  loop->ledger.size[RESOURCE_STATE] == 6 << 20);
	cr_assert_eq(loop->ledger.size[RESOURCE_PARKED], 7 << 20);
	OK(wharf_loop_open(device, &options, &loop));
	cr_assert(loop->transport.timeout_ns == 9 * SECOND &&
		  loop->transport.idle_ns == 7 * SECOND);
	cr_assert_eq(loop->ledger.size[RESOURCE_FLOWS], 99);
	OK(wharf_device_close(device));

	OK(wharf_device_open("sim", NULL, &device));
	OK(wharf_loop_open(device, NULL, &loop));
	cr_assert_eq(loop->transport.timeout_ns, 5 * SECOND);
	OK(wharf_device_close(device));
}

#define WITH_PORT "[wharf]\neal = --no-huge --no-pci --no-shconf\neal = --vdev net_null7\n"

Test(library, eal_has_its_arguments_and_the_programs_memory)
{
	configure(WITH_PORT "dev = ethdev,port=net_null7,ip=198.18.0.1,memory=96M\n");
	cr_assert_str_eq(OPENED(NULL).name, "net_null7");
	cr_assert_eq(rte_eal_get_physmem_size(), 96 << 20);
}

Test(library, the_programs_arguments_for_eal_win)
{
	configure(WITH_PORT);
	OK(wharf_eal_start(&(struct wharf_eal_options){
		sizeof(struct wharf_eal_options), .arguments = "--no-huge --no-pci --no-shconf"}));
	cr_assert_eq(rte_eth_dev_count_avail(), 0);
}

Test(library, a_mistake_fails_every_call_until_another_file_is_loaded)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_device *device;
	const char *value;

	configure("[wharf]\n[queue a]\nkey = misplaced\n");
	REFUSED(wharf_device_open(LOOPBACK, NULL, &device), EINVAL, "file:3: [queue] has no key");
	/* As a pipe would be. */
	write_text("file", "");
	REFUSED(wharf_device_preview("sim", &info), EINVAL, "file:3: ");
	REFUSED(wharf_eal_start(NULL), EINVAL, "file:3: ");
	REFUSED(wharf_config_get("dev", &value), EINVAL, "file:3: ");

	REFUSED(wharf_config_load("absent"), ENOENT, "'absent' was not read");
	write_text("own", "[wharf]\ndev = upd\n");
	REFUSED(wharf_config_load("own"), EINVAL, "own:2: there is no driver \"upd\": the drivers");
	write_text("own", "[wharf]\n\ndev = udp,mtu=1\n");
	REFUSED(wharf_config_load("own"), EINVAL, "own:3: mtu=1 is wrong");
	setenv("WHARF_DEV", "udp,policy=signed", true);
	REFUSED(wharf_config_load(NULL), EINVAL, "WHARF_DEV: dev cannot have policy=");
	setenv("WHARF_DEV", "", true);
	setenv("WHARF_KEY", "", true);
	REFUSED(wharf_config_load(NULL), EINVAL, "WHARF_KEY is empty");
	setenv("WHARF_KEY", "None", true);
	setenv("WHARF_CONFIG", "", true);
	REFUSED(wharf_config_load(NULL), EINVAL, "WHARF_CONFIG is empty");

	write_text("own", "[wharf]\nkey = k\nPeer Timeout = 2s\n");
	OK(wharf_config_load("./own"));
	OK(wharf_config_get("peer-timeout", &value));
	cr_assert_str_eq(value, "2s");
	OK(wharf_config_get("key", &value));
	cr_assert_null(value);
	REFUSED(wharf_config_get("listen", &value), EINVAL, "no key \"listen\"");
	REFUSED(wharf_config_load(NULL), EBUSY, "before any other call");
	REFUSED(wharf_config_ignore(), EBUSY, "before any other call");
}

Test(library, what_fails_only_when_it_is_used_names_its_line_too)
{
	struct wharf_device *device;

	configure(
		"[wharf]\ndev = udp,iface=absent0\nkey = absent\neal = --no-huge --no-pci --no-shconf stray\n");
	REFUSED(wharf_device_preview(NULL, &(struct wharf_device_info){.size = sizeof(size_t)}),
		ENODEV, "file:2: ");
	REFUSED(wharf_device_open(LOOPBACK, NULL, &device), ENOENT, "file:3: there is no key file");
	REFUSED(wharf_device_open("sim", NULL, &device), EINVAL,
		"file:4: DPDK's EAL did not start");
}

Test(library, a_device_publishes_as_it_is_configured_to)
{
	configure("[wharf]\npublish = no\n");
	cr_assert(OPENED(LOOPBACK).flags & WHARF_DEVICE_UNPUBLISHED);
	cr_assert_not(OPENED(LOOPBACK ",publish=1").flags & WHARF_DEVICE_UNPUBLISHED);
}

Test(library, a_policy_with_no_key_opens_nothing)
{
	struct wharf_device *device;

	setenv("WHARF_POLICY", "encrypted", true);
	REFUSED(wharf_device_open(LOOPBACK, NULL, &device), ENOKEY, "WHARF_POLICY: the policy");
}

Test(library, a_program_can_ignore_it_all)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	configure("nonsense");
	setenv("WHARF_POLICY", "encrypted", true);
	OK(wharf_config_ignore());
	OK(wharf_device_preview(LOOPBACK, &info));
	cr_assert_eq(info.policy, WHARF_POLICY_PLAIN);
	GIVES(wharf_config_load("file"), -EBUSY);
}

static void *
get_key(void *key)
{
	wharf_config_get("key", key);
	return NULL;
}

Test(library, threads_share_one_reading_of_a_pipe)
{
	static const char text[] = "[wharf]\nkey = /k\n";
	const char *keys[8] = {0};
	pthread_t threads[RTE_DIM(keys)];
	char path[32];
	int ends[2];

	cr_assert(pipe(ends) == 0 && write(ends[1], text, strlen(text)) > 0 && close(ends[1]) == 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[0]);
	setenv("WHARF_CONFIG", path, true);
	for (size_t i = 0; i < RTE_DIM(keys); i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, get_key, &keys[i]), 0);
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		pthread_join(threads[i], NULL);
		cr_assert_str_eq(keys[i], "/k");
	}
}
