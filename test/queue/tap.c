#include "tap.h"

#include "wrap.h"

struct tap tap;

static const struct wharf_loop *_Atomic timeless;
static uint64_t stopped_at;

WRAP(uint64_t, wharf_loop_now, const struct wharf_loop *loop)
{
	return loop == timeless ? stopped_at : real_wharf_loop_now(loop);
}

void
tap_stop_clock(const struct wharf_loop *loop)
{
	stopped_at = real_wharf_loop_now(loop);
	timeless = loop;
}

WRAP(int, wharf_post, struct wharf_endpoint *endpoint, const struct wharf_request *requests,
     unsigned int count)
{
	const enum end end = wharf_endpoint_address(endpoint).port == WHARF_DEFAULT_PORT ?
				     SERVER_END :
				     CLIENT_END;

	for (unsigned int i = 0; i < count; i++) {
		struct wharf_request request = requests[i];
		const bool is_message = request.op == WHARF_OP_SEND;
		int result;

		if (is_message && atomic_exchange(&tap.cuts[end], false)) {
			if (request.piece_count > 0)
				request.buffer = request.pieces[0].iov_base;
			request.piece_count = 0;
			request.length = 1;
		}
		/* First, so that it is counted by the time that it has any effect. */
		tap.messages[end] += is_message;
		result = real_wharf_post(endpoint, &request, 1);
		if (result != 1) {
			tap.messages[end] -= is_message;
			return i > 0 ? (int)i : result;
		}
		tap.transfers[end] += request.op == WHARF_OP_READ || request.op == WHARF_OP_WRITE;
	}
	return count;
}

WRAP(int, wharf_region_register, struct wharf_device *device, void *base, size_t length,
     uint32_t access, const struct wharf_region_options *options, struct wharf_region **region)
{
	const int result = real_wharf_region_register(
		device, base, length, tap.withholds_rights ? 0 : access, options, region);

	tap.regions += result == 0;
	tap.regions_open += result == 0;
	return result;
}

WRAP(int, wharf_region_deregister, struct wharf_region *region)
{
	tap.regions_open -= region != NULL;
	return real_wharf_region_deregister(region);
}
