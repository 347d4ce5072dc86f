/* Finding and opening devices, their events, and the limit on locked memory. */
#include <dirent.h>
#include <rte_lcore.h>

#include "core/seat.h"
#include "driver_rig.h"

RIG_SUITE(device);

static struct wharf_device_info
info_of(const char *spec)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_device *device;

	OK(wharf_device_open(spec, NULL, &device));
	OK(wharf_device_query(device, &info));
	OK(wharf_device_close(device));
	return info;
}

Test(device, discovery_needs_no_eal_and_tells_what_opening_does)
{
	struct wharf_device_info found[8];
	unsigned int count = 0;

	for (unsigned int i = 0; count < RTE_DIM(found); i++) {
		found[count] = (struct wharf_device_info){.size = sizeof(found[0])};
		if (wharf_device_discover(i, &found[count]) != 0)
			break;
		count += strcmp(found[count].driver, "verbs") == 0;
	}
	/* Two devices, each with an address of either family. */
	cr_assert_eq(count, 4);
	cr_assert_eq(rte_lcore_count(), 0);
	for (unsigned int i = 0; i < count; i++) {
		struct wharf_device_info opened = info_of(found[i].spec);

		cr_assert(opened.max_datagram == FULL && opened.max_loops > 1);
		cr_assert_eq(opened.flags, WHARF_DEVICE_MULTI_QUEUE | WHARF_DEVICE_LINK_UP |
						   WHARF_DEVICE_OFFLOADS);
		SAME(&opened, &found[i], sizeof(opened));
	}
}

Test(device, keys_choose_the_port_and_set_its_limits)
{
	static const char far[] = "verbs,name=rxe1,port=1,ip=198.18.0.2";

	cr_assert_not_null(strstr(info_of("verbs").spec, ",ip=198.18.0."));
	cr_assert_str_eq(info_of(FAR).spec, far);
	cr_assert_str_eq(info_of("verbs,ip=198.18.0.2/24,port=1").spec, far);
	cr_assert_str_eq(info_of("verbs,iface=veth1").spec, far);
	cr_assert_not_null(strstr(info_of(FAR ",gid=0").spec, "ip=fe80::"));
	cr_assert_eq(info_of("verbs,ip=fd00:18::1,mtu=1500").max_datagram, 1452);
	cr_assert_eq(info_of(NEAR).least_offload, 64 * KIB);
	cr_assert_eq(info_of(NEAR ",offload=1K").least_offload, KIB);
	cr_assert_not(info_of(NEAR ",offload=0").flags & WHARF_DEVICE_OFFLOADS);
	cr_assert_eq(rig_open(NEAR, "buffers=128")->queue->window, 128);
}

Test(device, what_is_not_there_is_refused_with_what_is)
{
	struct wharf_device *device;
	struct seat seat;

	REFUSED(wharf_device_open("verbs,name=mlx5_0", NULL, &device), ENODEV, "rxe1");
	REFUSED(wharf_device_open(NEAR ",port=2", NULL, &device), ENODEV, "rxe0 port=1");
	REFUSED(wharf_device_open("verbs,iface=absent", NULL, &device), ENODEV, "ip link");
	REFUSED(wharf_device_open("verbs,iface=lo", NULL, &device), ENODEV, "rxe0 port=1");
	REFUSED(wharf_device_open(NEAR ",ip=198.18.0.2", NULL, &device), EADDRNOTAVAIL,
		"ip=198.18.0.1");
	REFUSED(wharf_device_open(NEAR ",gid=200", NULL, &device), EADDRNOTAVAIL, "gid=");
	REFUSED(wharf_device_open(NEAR ",mtu=4101", NULL, &device), EINVAL, "at most 4100");
	REFUSED(wharf_device_open(NEAR ",pkey=999", NULL, &device), EINVAL, "index below");

	bare_open(NEAR, ":7400");
	OK(wharf_device_open(NEAR, NULL, &device));
	REFUSED(wf_seat_open(device, ":7400", &seat), EADDRINUSE, "7400");
	OK(wharf_device_close(device));
}

static unsigned int
count_entries(const char *path)
{
	DIR *folder = opendir(path);
	unsigned int count = 0;

	cr_assert_not_null(folder);
	while (readdir(folder) != NULL)
		count++;
	closedir(folder);
	return count;
}

Test(device, closing_gives_back_descriptors_and_locked_memory)
{
	struct bare *far = rig_open(FAR, "buffers=64");
	struct bare *near = rig_open(NEAR, "buffers=64");
	unsigned int descriptors = count_entries("/proc/self/fd");

	rig_limit_locking(4 * MIB);
	for (int i = 0; i < 5; i++) {
		rig_deliver(near, far);
		rig_restart(near);
		info_of(NEAR);
	}
	cr_assert_eq(count_entries("/proc/self/fd"), descriptors);
}

Test(device, a_low_limit_on_locked_memory_shrinks_the_pool_and_then_refuses)
{
	struct bare *far = rig_open(FAR, "buffers=64");
	struct seat seat;
	struct bare *near;

	rig_limit_locking(3 * MIB + 512 * KIB);
	near = rig_open(NEAR, "buffers=1024");
	cr_assert_eq(near->queue->window, 128);
	rig_deliver(near, far);
	rig_deliver(far, near);
	REFUSED(wf_seat_open(near->device, NULL, &seat), ENOMEM, "ulimit -l");
	rig_limit_locking(0);
	REFUSED(wf_seat_open(near->device, NULL, &seat), ENOMEM, "ulimit -l");
}

static struct wharf_loop *
listen_for_events(const struct bare *bare)
{
	struct wharf_loop *loop;

	OK(wharf_loop_open(bare->device, NULL, &loop));
	return loop;
}

static void
expect_event(struct wharf_loop *loop, enum wharf_event_kind kind)
{
	struct wharf_event event = {.size = sizeof(event)};

	OK(wharf_event_wait(loop, &event, PATIENCE_US));
	cr_assert_eq(event.kind, kind, "the event is %s", wharf_event_name(event.kind));
}

static bool
is_up(const struct bare *bare)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	OK(wharf_device_query(bare->device, &info));
	return info.flags & WHARF_DEVICE_LINK_UP;
}

Test(device, a_link_flap_is_told_and_traffic_resumes)
{
	struct bare *near = rig_open(NEAR, "");
	struct bare *far = rig_open(FAR, "");
	struct wharf_loop *loop = listen_for_events(near);
	struct route route = rig_route(near, far->address);

	rig_deliver(near, far);
	shell("ip link set veth0 down");
	expect_event(loop, WHARF_EVENT_PORT_DOWN);
	cr_assert_not(is_up(near));
	cr_assert_not(info_of(NEAR).flags & WHARF_DEVICE_LINK_UP);
	bare_send(near, &route, 100, 0);
	cr_assert_eq(bare_await_complaint(near).cause, WHARF_CAUSE_PORT_DOWN);
	AWAIT(!is_up(far));

	shell("ip link set veth0 up");
	expect_event(loop, WHARF_EVENT_PORT_UP);
	AWAIT(is_up(near) && is_up(far));
	rig_deliver(near, far);
	rig_deliver(far, near);
}

Test(device, an_address_that_comes_back_at_another_index_is_followed)
{
	struct bare *far = rig_open(FAR, "");
	struct wharf_device *probe = NULL;
	struct wharf_loop *loop;
	struct bare *near;

	shell("ip address add 198.18.0.11/32 dev veth0");
	AWAIT(wharf_device_open("verbs,ip=198.18.0.11", NULL, &probe) == 0);
	OK(wharf_device_close(probe));
	near = rig_open(NEAR, "ip=198.18.0.11");
	loop = listen_for_events(near);
	/* Its address handle keeps the old index from being used again. */
	rig_deliver(near, far);
	shell("ip address delete 198.18.0.11/32 dev veth0");
	expect_event(loop, WHARF_EVENT_PORT_DOWN);
	shell("ip address add 198.18.0.11/32 dev veth0");
	expect_event(loop, WHARF_EVENT_ADDRESS_CHANGED);
	expect_event(loop, WHARF_EVENT_PORT_UP);
	rig_deliver(near, far);
	rig_deliver(far, near);
	shell("ip address delete 198.18.0.11/32 dev veth0");
}
