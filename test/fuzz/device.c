/*
 * Device strings, through wharf_device_open(). Only sim and shm can open in world.c's world: the
 * other drivers read all of their values, and then find no socket or port.
 */
#include <stdlib.h>
#include <string.h>

#include <wharf/wharf.h>

#include "common/spec.h"
#include "target.h"
#include "udp/udp.h"

static struct {
	uint64_t opened, wanted_socket, wanted_port, found_interface, refused;
} reached;

/* What it says of itself is within the limits, and it can have a loop. */
static void
check_device(struct wharf_device *device)
{
	const struct wharf_loop_options options = {.size = sizeof(options),
						   .flags = WHARF_LOOP_MANUAL};
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_loop *loop;

	OK(wharf_device_query(device, &info));
	CHECK(strcmp(info.driver, "sim") == 0 || strcmp(info.driver, "shm") == 0, "%s has opened",
	      info.driver);
	CHECK(info.mtu >= DRIVER_MTU_MIN && info.mtu <= DRIVER_MTU_MAX &&
		      info.max_one_packet < info.max_datagram && info.max_datagram < info.mtu,
	      "the MTU is %u", info.mtu);
	OK(wharf_loop_open(device, &options, &loop));
}

/* The udp driver would do this once it had a socket. */
static void
find_interface(const char *text)
{
	struct interface interface = {0};
	struct spec spec;

	if (wf_spec_parse(text, &spec) < 0 || strcmp(spec.driver->name, "udp") != 0)
		return;
	if (wf_interface_find(&spec, &interface) < 0)
		check_sentence();
	reached.found_interface += interface.index != 0;
}

static void
run(const uint8_t *bytes, size_t size)
{
	char *text = copy_text(bytes, size);
	struct wharf_device *device = NULL;
	const int result = wharf_device_open(text, NULL, &device);

	CHECK((result == 0) == (device != NULL), "it gave %d, and %p", result, (void *)device);
	if (result == 0)
		check_device(device);
	else
		check_sentence();
	OK(wharf_device_close(device));
	find_interface(text);
	free(text);
	reached.opened += result == 0;
	reached.wanted_socket += result == -EMFILE;
	reached.wanted_port += result == -ENODEV;
	reached.refused += result == -EINVAL;
}

static void
sow(input_taker *take)
{
	static const char *const texts[] = {
		"sim",
		"sim,net=a,ip=198.18.0.1/24,mtu=9000,window=4,delay_us=1K,jitter_us=5",
		"sim,offload=1K,rails=4,pin_limit=1M",
		"sim,bytes_per_s=1G,queue_packets=8,udp_ports=7000-7001,memory=64M",
		"sim,ip=2001:2::1/64,advertise=[2001:2::9]:9,loss=1%,dup=0.5,reorder=1e-3,seed=7",
		"sim,key=two,policy=signed,corrupt=100%,advertise=host.test",
		"sim,key=one,policy=encrypted",
		"shm,ip=2001:2::1,mtu=1500,offload=64K",
		"udp,shm=auto,offload=0",
		"udp,iface=fuzz0,buffer=4K,gso=0,mtu=1280",
		"udp,iface=198.18.0.0/15,policy=plain",
		"udp,iface=down0,ip=198.19.0.2",
		"udp,iface=bare0",
		"udp,ip=127.1.2.3",
		"ethdev,port=0,ip=198.18.0.1/24,gateway=198.18.0.254,vlan=5,refresh_ms=8",
		"ethdev,port=0000:00:04.0,ip=2001:2::1/64,gateway=fe80::1,queues=2,offloads=0",
		"ethdev,ip=198.18.0.1,vdev=[net_af_packet0,iface=fuzz0,qpairs=2]",
		"ethdev,ip=198.18.0.1,vdev=[net_memif0,role=client,socket=a]",
		"ethdev,ip=198.18.0.1,vdev=net_tap0,iface=a",
		"ethdev,vdev=[net_null0",
	};

	sow_texts(take, texts, RTE_DIM(texts));
}

static void
check_depth(void)
{
	REACHED(reached.opened, 3);
	REACHED(reached.wanted_socket, 3);
	REACHED(reached.wanted_port, 1);
	REACHED(reached.found_interface, 2);
	REACHED(reached.refused, 1);
}

const struct target device_target = {"device", run, sow, check_depth, false};
