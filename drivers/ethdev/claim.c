/* Which DPDK port a device gets. */
#include <ctype.h>
#include <stdlib.h>

#include <rte_alarm.h>
#include <rte_dev.h>
#include <rte_string_fns.h>

#include "base/error.h"
#include "base/sanitizer.h"
#include "common/spec.h"
#include "ethdev/ethdev.h"

static bool claimed[RTE_MAX_ETHPORTS];

bool
wf_port_is_claimed(uint16_t id)
{
	return claimed[id];
}

int
wf_port_claim_id(uint16_t id)
{
	if (claimed[id])
		return wf_fail(EBUSY, "DPDK port %u is in use by another device: close that first",
			       id);
	claimed[id] = true;
	return 0;
}

struct shutdown {
	uint16_t id;
	bool remove;
	atomic_bool done;
};

static void
shut_down(void *argument)
{
	struct shutdown *shutdown = argument;

	wf_tsan_acquire(shutdown);
	rte_eth_dev_stop(shutdown->id);
	if (shutdown->remove)
		rte_eth_dev_close(shutdown->id);
	/* Pairs with the load in wf_port_release(). */
	atomic_store_explicit(&shutdown->done, true, memory_order_release);
}

void
wf_port_release(uint16_t id, bool stop, bool remove)
{
	struct shutdown shutdown = {.id = id, .remove = remove};
	struct rte_eth_dev_info info;

	if ((stop || remove) && rte_eth_dev_info_get(id, &info) == 0) {
		/*
		 * When its peer goes, memif frees its rings on EAL's interrupt thread, with no
		 * lock. Stopping frees them too, so it must happen on that thread.
		 */
		wf_tsan_release(&shutdown);
		if (!wf_port_is(&info, "net_memif") ||
		    rte_eal_alarm_set(1, shut_down, &shutdown) < 0)
			shut_down(&shutdown);
		for (unsigned int round = 0;
		     !atomic_load_explicit(&shutdown.done, memory_order_acquire); round++)
			wf_thread_wait(round);
		if (remove && info.device != NULL)
			rte_dev_remove(info.device);
	}
	claimed[id] = false;
}

int
wf_port_find(const char *text, uint16_t *id)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end != '\0')
		return rte_eth_dev_get_port_by_name(text, id) == 0 ? 0 : wf_fail_no_port(text);
	*id = (uint16_t)number;
	return number < RTE_MAX_ETHPORTS && rte_eth_dev_is_valid_port(*id) ? 0 :
									     wf_fail_no_port(text);
}

/* `text` is NAME, or [NAME,ARGUMENTS...]. */
static int
make(const char *text, uint16_t *id)
{
	char name[1024];
	size_t length = rte_strlcpy(name, text + (*text == '['), sizeof(name));
	char *arguments;

	if (*text == '[' && length > 0 && length < sizeof(name) && name[length - 1] == ']')
		name[length - 1] = '\0';
	arguments = strchrnul(name, ',');
	if (*arguments != '\0')
		*arguments++ = '\0';
	if (rte_eth_dev_get_port_by_name(name, id) == 0)
		return wf_fail(
			EBUSY,
			"there is a DPDK port %.40s already: choose another name, or use port=",
			name);
	if (rte_eal_hotplug_add("vdev", name, arguments) < 0)
		return wf_fail_no_vdev(name, arguments);
	if (rte_eth_dev_get_port_by_name(name, id) != 0) {
		rte_eal_hotplug_remove("vdev", name);
		return wf_fail(ENODEV,
			       "%.40s is not a network port: name one that begins with net_", name);
	}
	return 0;
}

int
wf_port_check_named(const struct spec *spec)
{
	const char *port = wf_spec_text(spec, "port");
	const char *vdev = wf_spec_text(spec, "vdev");

	if (port != NULL && vdev != NULL)
		return wf_fail(EINVAL, "port= and vdev= each name a port: keep one");
	if (port == NULL && vdev == NULL)
		return wf_fail(
			EINVAL,
			"ethdev needs a port: add port=NUMBER, port=NAME or vdev=[NAME,...]");
	return 0;
}

int
wf_port_claim(const struct spec *spec, uint16_t *id, bool *made_here)
{
	const char *vdev = wf_spec_text(spec, "vdev");
	int error = vdev != NULL ? make(vdev, id) : wf_port_find(wf_spec_text(spec, "port"), id);

	*made_here = vdev != NULL;
	return error < 0 ? error : wf_port_claim_id(*id);
}
