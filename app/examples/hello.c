/* Writes a greeting into remote memory. To keep it short, the peer is the writer itself. */
#include <err.h>
#include <stdio.h>

#include <wharf/wharf.h>

int
main(void)
{
	static const char greeting[] = "Hello, remote memory";
	static char memory[64];
	struct wharf_loop_options options = {.size = sizeof(options), .listen = ":0"};
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct wharf_region *region;
	struct wharf_completion done;
	wharf_peer_t peer;

	if (wharf_device_open(NULL, NULL, &device) || wharf_loop_open(device, &options, &loop) ||
	    wharf_cq_open(loop, NULL, &cq) || wharf_endpoint_open(loop, cq, NULL, &endpoint) ||
	    wharf_region_register(device, memory, sizeof(memory), WHARF_ACCESS_WRITE, NULL,
				  &region))
		errx(1, "%s", wharf_error());

	/* A real peer is at a "HOST:PORT", and sends its wharf_region_remote() in a message. */
	struct wharf_address address = wharf_endpoint_address(endpoint);
	if (wharf_peer_insert_address(loop, &address, NULL, &peer) ||
	    wharf_write(endpoint, peer, greeting, sizeof(greeting), wharf_region_remote(region),
			NULL) ||
	    wharf_cq_wait(cq, &done, 1, WHARF_FOREVER) < 0)
		errx(1, "%s", wharf_error());
	if (done.status != WHARF_STATUS_OK)
		errx(1, "%s", wharf_completion_describe(&done));

	puts(memory);
	return wharf_device_close(device) != 0;
}
