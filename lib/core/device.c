#include "core/device.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include <isa-l/crc64.h>
#include <rte_string_fns.h>

#include <wharf/config.h>
#include <wharf/dpdk.h>
#include <wharf/request.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "common/spec.h"
#include "core/loop.h"
#include "core/policy.h"
#include "core/region.h"
#include "core/settings.h"
#include "mover.h"

/* IANA's range for ports that nobody chose. */
#define PICKED_PORT_LOW 49152

uint64_t
wf_device_random(const struct wharf_device *device)
{
	uint64_t value;

	if (device->link->world != NULL)
		return device->link->world->random(device->link);
	arc4random_buf(&value, sizeof(value));
	return value;
}

static int
give_info(const struct driver *driver, struct wharf_device_info *ours,
	  struct wharf_device_info *theirs)
{
	rte_strscpy(ours->driver, driver->name, sizeof(ours->driver));
	if (ours->max_datagram == 0)
		ours->max_datagram = ours->mtu - DRIVER_IP_OVERHEAD;
	ours->max_one_packet =
		wf_message_room(ours->max_datagram, ours->flags & WHARF_DEVICE_HAS_KEY);
	ours->policy = RTE_MAX(ours->policy, (uint32_t)WHARF_POLICY_PLAIN);
	ours->max_list = WHARF_LIST_MAX;
	ours->max_length = WHARF_LENGTH_MAX;
	return wf_sized_out(theirs, ours, sizeof(*ours));
}

int
wharf_device_discover(unsigned int index, struct wharf_device_info *info)
{
	unsigned int found = 0;

	WF_REQUIRE(info);
	for (const struct driver *const *driver = wf_drivers; *driver != NULL; driver++) {
		for (unsigned int i = 0;; i++) {
			struct wharf_device_info ours = {0};

			if (!(*driver)->discover(i, &ours))
				break;
			if (found++ == index)
				return give_info(*driver, &ours, info);
		}
	}
	return wf_fail(ENOENT, "there is no device number %u: there are %u", index, found);
}

/* What the keys that every driver takes come to. */
static void
describe_common(const struct wharf_device *device, struct wharf_device_info *info)
{
	if (!device->publishes)
		info->flags |= WHARF_DEVICE_UNPUBLISHED;
	if (device->hub.scope == HUB_ALONE)
		info->least_offload = wf_policy_protection(device->policy) == PROTECTION_NONE ?
					      device->hub.least_offload :
					      0;
	if (device->hub.scope != HUB_NONE)
		info->flags |= WHARF_DEVICE_SHARES_MEMORY;
}

int
wharf_device_query(struct wharf_device *device, struct wharf_device_info *info)
{
	struct wharf_device_info ours = {0};

	WF_REQUIRE(device);
	WF_REQUIRE(info);
	pthread_mutex_lock(&device->mutex);
	device->link->ops->describe(device->link, &ours);
	for (size_t i = 0; i < RTE_DIM(ours.key_ids); i++)
		ours.key_ids[i] = device->keyring.at[i].id;
	pthread_mutex_unlock(&device->mutex);
	ours.max_datagram = device->link->max_datagram;
	if (device->link->wildcard == NULL)
		ours.address = device->link->address;
	ours.flags |= device->has_key ? WHARF_DEVICE_HAS_KEY : 0;
	ours.policy = device->policy;
	if (device->mover != NULL) {
		ours.flags |= WHARF_DEVICE_OFFLOADS;
		ours.least_offload = device->mover->least_bytes;
	}
	describe_common(device, &ours);
	return give_info(device->driver, &ours, info);
}

static int
read_advertise(struct wharf_device *device, const char *text)
{
	struct wharf_address *address = &device->advertised;
	const char *colon;

	if (text == NULL)
		return 0;
	if (wf_address_parse(text, NULL, address) < 0 || address->endpoint != 0 ||
	    !wf_address_is_one_host(address))
		return wf_fail(
			EINVAL,
			"advertise=%.80s is wrong: give the HOST or HOST:PORT that peers call, "
			"by a name that resolves or by its address, with IPv6 in brackets",
			text);
	colon = strrchr(text, ':');
	if (colon == NULL || strchr(colon, ']') != NULL)
		address->port = 0;
	device->advertises = true;
	return 0;
}

static int
read_common_keys(struct wharf_device *device, const struct spec *spec, const struct config *config,
		 uint64_t *memory)
{
	uint64_t publish = wf_config_publishes(config);

	device->driver = spec->driver;
	device->port_low = PICKED_PORT_LOW;
	device->port_high = UINT16_MAX;
	if (wf_spec_ports(spec, "udp_ports", &device->port_low, &device->port_high) < 0 ||
	    wf_spec_number(spec, "memory", UINT64_C(16) << 20, UINT64_C(64) << 30, memory) < 0 ||
	    wf_spec_number(spec, "publish", 0, 1, &publish) < 0 ||
	    read_advertise(device, wf_spec_text(spec, "advertise")) < 0 ||
	    wf_damage_read(spec, &device->damage) < 0 || wf_hub_read(spec, &device->hub) < 0)
		return -EINVAL;
	/* A simulation has no use for real time, and would not replay with it. */
	device->publishes = publish && !spec->driver->simulates;
	return wf_capture_check(spec);
}

static int
open_link(struct wharf_device *device, const struct spec *spec, const struct config *config)
{
	struct wharf_eal_options eal = {.size = sizeof(eal)};
	int error = read_common_keys(device, spec, config, &eal.memory_bytes);

	if (error == 0)
		error = wharf_eal_start(&eal);
	if (error < 0)
		return error;
	return wf_settings_blame(config, CONFIG_DEV, spec->driver->open(spec, &device->link));
}

/* Of the configuration, it leaves what is for this device. */
static int
parse(const char *text, struct spec *spec, struct config *config)
{
	bool is_named = text != NULL && *text != '\0';
	int error = wf_settings_copy(config);

	if (error < 0)
		return error;
	if (!is_named)
		return wf_spec_parse(config->dev != NULL ? config->dev : WHARF_DEFAULT_DEVICE,
				     spec);
	wf_config_drop(config, CONFIG_DEV);
	error = wf_spec_parse(text, spec);
	/* A simulation is the same wherever it runs, and none of its packets leaves the process. */
	if (error == 0 && spec->driver->simulates) {
		wf_config_drop(config, CONFIG_KEY);
		wf_config_drop(config, CONFIG_POLICY);
		config->skips_loops = true;
	}
	return error;
}

/* What the program gives, in the string or in the options, beats the configuration. */
static void
settle_protection(struct config *config, const struct spec *spec,
		  struct wharf_device_options *options)
{
	if (options->key_file != NULL || wf_spec_text(spec, "key") != NULL)
		wf_config_drop(config, CONFIG_KEY);
	else
		options->key_file = config->key;
	if (options->policy != WHARF_POLICY_DEFAULT || wf_spec_text(spec, "policy") != NULL)
		wf_config_drop(config, CONFIG_POLICY);
	else
		options->policy = config->policy;
}

static int
preview(const struct spec *spec, struct config *config, struct wharf_device_info *info)
{
	struct wharf_device_options options = {0};
	struct wharf_device_info ours = {0};
	struct wharf_device unopened = {0};
	int error;

	settle_protection(config, spec, &options);
	error = wf_policy_choose(&unopened, spec, &options);
	if (error == 0)
		error = read_common_keys(&unopened, spec, config, &(uint64_t){0});
	if (error == 0)
		error = spec->driver->foresee(spec, &ours);
	if (error != 0)
		return wf_settings_blame(config, CONFIG_DEV, error);
	ours.flags |= unopened.has_key ? WHARF_DEVICE_HAS_KEY : 0;
	ours.policy = unopened.policy;
	if (wf_policy_protection(unopened.policy) != PROTECTION_NONE)
		ours.least_offload = 0;
	if (ours.least_offload != 0 && unopened.hub.scope != HUB_ALONE)
		ours.flags |= WHARF_DEVICE_OFFLOADS;
	describe_common(&unopened, &ours);
	return give_info(spec->driver, &ours, info);
}

int
wf_device_preview_alone(const char *spec, struct wharf_device_info *info)
{
	struct spec parsed;
	int error = wf_spec_parse(spec, &parsed);

	return error < 0 ? error : preview(&parsed, &(struct config){0}, info);
}

int
wharf_device_preview(const char *spec, struct wharf_device_info *info)
{
	struct config config;
	struct spec parsed;
	int error;

	WF_REQUIRE(info);
	error = parse(spec, &parsed, &config);
	return error < 0 ? error : preview(&parsed, &config, info);
}

static uint64_t
site_of(const struct wharf_device *device)
{
	char name[HOST_NAME_MAX + 1] = "";

	/* A simulation is the same on every machine. */
	if (device->link->world == NULL)
		gethostname(name, sizeof(name));
	return wf_address_hash(&device->advertised,
			       crc64_ecma_refl(0, (const uint8_t *)name, strlen(name)));
}

static void
tell_loops(void *context, enum wharf_event_kind kind)
{
	struct wharf_device *device = context;
	const struct wharf_event event = {.kind = kind, .context = device->context};

	wf_lock(&device->loops_lock);
	LIST_EACH(link, &device->loops)
		wf_event_raise(OWNER(link, struct wharf_loop, device_link), &event);
	wf_unlock(&device->loops_lock);
}

static int
open_device(const struct spec *spec, struct config *config, struct wharf_device_options *options,
	    struct wharf_device **device)
{
	struct wharf_device *made = calloc(1, sizeof(*made));
	int error;

	if (made == NULL)
		return wf_fail_memory();
	settle_protection(config, spec, options);
	error = wf_settings_blame(config, CONFIG_KEY, wf_policy_read(made, spec, options));
	if (error == 0)
		error = open_link(made, spec, config);
	if (error < 0) {
		wf_free_secret(made, sizeof(*made));
		return error;
	}

	made->context = options->context;
	made->is_configured = !config->skips_loops;
	if (wf_policy_protection(made->policy) == PROTECTION_NONE)
		made->mover = made->link->mover;
	made->site = site_of(made);
	made->key_state = wf_device_random(made);
	pthread_mutex_init(&made->mutex, NULL);
	wf_list_init(&made->loops);
	if (made->link->ops->listen != NULL)
		error = made->link->ops->listen(made->link, tell_loops, made);
	if (error == 0)
		error = wf_capture_open(made, spec, config);
	if (error < 0) {
		wharf_device_close(made);
		return error;
	}
	wf_report_open_device(made);
	*device = made;
	return 0;
}

int
wf_device_open(const struct spec *spec, struct wharf_device_options *options,
	       struct wharf_device **device)
{
	struct config config;
	int error = wf_settings_copy(&config);

	wf_config_drop(&config, CONFIG_DEV);
	return error < 0 ? error : open_device(spec, &config, options, device);
}

int
wharf_device_open(const char *spec, const struct wharf_device_options *options,
		  struct wharf_device **device)
{
	struct wharf_device_options settings;
	struct config config;
	struct spec parsed;
	int error;

	WF_REQUIRE(device);
	error = wf_sized_in(&settings, sizeof(settings), options);
	if (error == 0 && settings.reserved != 0)
		error = wf_fail_reserved();
	if (error == 0)
		error = parse(spec, &parsed, &config);
	return error != 0 ? error : open_device(&parsed, &config, &settings, device);
}

int
wharf_device_close(struct wharf_device *device)
{
	WF_REQUIRE_OR_DONE(device);
	LIST_EACH(link, &device->loops) {
		if (wf_loop_check_free(OWNER(link, struct wharf_loop, device_link)) < 0)
			return -EBUSY;
	}
	LIST_EACH(link, &device->loops)
		wharf_loop_close(OWNER(link, struct wharf_loop, device_link));
	TABLE_EACH(link, &device->regions)
		wharf_region_deregister(OWNER(link, struct wharf_region, grant.link));
	wf_table_free(&device->regions);
	wf_report_close_device(device);
	wharf_device_stop_capture(device);
	device->link->ops->close(device->link);
	pthread_mutex_destroy(&device->mutex);
	wf_free_secret(device, sizeof(*device));
	return 0;
}

void *
wharf_device_context(const struct wharf_device *device)
{
	return device->context;
}
