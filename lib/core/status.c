/* Statuses in words. */
#include <rte_common.h>

#include <wharf/cq.h>
#include <wharf/event.h>

static const struct {
	const char *name;
	const char *sentence;
} statuses[] = {
	[WHARF_STATUS_OK] = {"ok", "the request succeeded"},
	[WHARF_STATUS_TRUNCATED] =
		{"truncated", "the message was longer than the receive: post a larger buffer"},
	[WHARF_STATUS_REMOTE_ACCESS] =
		{"remote access", "the peer refused the access: check the key, token and range"},
	[WHARF_STATUS_NO_ENDPOINT] =
		{"no such endpoint",
		 "the peer has no endpoint with that id that is ready: check that it has not closed it, and the ID in its address"},
	[WHARF_STATUS_UNSUPPORTED] = {"unsupported",
				      "the peer does not know this operation: upgrade the peer"},
	[WHARF_STATUS_REMOTE_OPERATION] =
		{"remote operation",
		 "the peer had no memory for the request: try again, or with fewer ranges"},
	[WHARF_STATUS_LOCAL_OPERATION] =
		{"local operation",
		 "this side ran out of memory, or of flows to that peer: free memory, or use fewer endpoints"},
	[WHARF_STATUS_TIMEOUT] =
		{"timeout",
		 "the peer was silent for too long: check that it is listening at that address, and the link"},
	[WHARF_STATUS_PEER_RESTARTED] =
		{"peer restarted",
		 "the peer restarted and lost its state: the next request reaches the new one"},
	[WHARF_STATUS_PEER_CLOSED] = {"peer closed",
				      "the peer closed its loop: post again once it is back"},
	[WHARF_STATUS_INCOMPATIBLE] =
		{"incompatible version",
		 "the peer speaks no version of the protocol that this side does: upgrade the older"},
	[WHARF_STATUS_CANCELLED] =
		{"cancelled",
		 "it was cancelled, or its sender withdrew the message: post it again if it is still wanted"},
	[WHARF_STATUS_FLUSHED] =
		{"flushed",
		 "the endpoint was closed, or went into error, first: wait for completions before either"},
	[WHARF_STATUS_UNHANDLED] = {"unhandled",
				    "the request was never started: it is safe to post again"},
	[WHARF_STATUS_NOT_READY] =
		{"receiver not ready",
		 "the peer had no receive for it in time: post receives there sooner, or raise its retry_limit"},
	[WHARF_STATUS_DEPENDENCY] =
		{"dependency failed",
		 "the WHARF_FIRST request before it failed: mend that, and post both again"},
	[WHARF_STATUS_NO_MESSAGE] =
		{"no message",
		 "no such message is held, or its sender withdrew it: peek again later"},
	[WHARF_STATUS_LOCAL_UNSUPPORTED] =
		{"unsupported here",
		 "the peer's answer is of a kind that this release does not know: upgrade this side"},
	[WHARF_STATUS_LOCAL_LENGTH] =
		{"local length",
		 "the unreliable message is too long for this peer's packets: shorten it, or raise the MTU of the peer or the path"},
	[WHARF_STATUS_LOCAL_ACCESS] =
		{"local access",
		 "the buffer is outside the region that the request named: name the right one, or none"},
	[WHARF_STATUS_RESPONSE_LENGTH] =
		{"bad response length",
		 "the peer answered with bytes that were not asked for: check that it is sound"},
	[WHARF_STATUS_LOCAL_FAULT] =
		{"local memory fault",
		 "the buffer's pages cannot be touched: check that they are mapped, and their file is whole"},
	[WHARF_STATUS_REMOTE_FAULT] =
		{"remote memory fault",
		 "the pages of the peer's region cannot be touched: check there that they are mapped, and their file is whole"},
	[WHARF_STATUS_DENIED] =
		{"denied",
		 "the channel is not allowed: check both sides' key files and policies, and the peer's limits"},
	[WHARF_STATUS_ABORTED] =
		{"aborted",
		 "its queue pair broke, as when a direct request beside it fails or is cancelled: post it again if that is safe"},
};

static const char *const causes[] = {
	[WHARF_CAUSE_KEY] = "the peer has no region with that key: ask it for the current one",
	[WHARF_CAUSE_TOKEN] =
		"the token is not that region's or endpoint's, or was revoked: ask the peer for the right one",
	[WHARF_CAUSE_RIGHTS] =
		"the region does not grant the rights for that access: register it with them",
	[WHARF_CAUSE_BOUNDS] =
		"the range is outside the region's bounds: check its offset and length",
	[WHARF_CAUSE_ALIGNMENT] =
		"the region's memory is misaligned for that atomic: align the region's base",
	[WHARF_CAUSE_STALE] =
		"the peer has renewed or removed its direct region, or closed its endpoint: ask it for the current one",
	[WHARF_CAUSE_KIND] =
		"the peer's endpoint is of a kind that cannot take the request, or has another connection: check its address, and resolve a group first",
	[WHARF_CAUSE_REFUSED] =
		"the peer's host refused the packets, as nothing listens on that port: start the peer, or check its address",
	[WHARF_CAUSE_UNREACHABLE] =
		"the peer's host was unreachable until the timeout: check that it is up, its address, and the route (on ethdev, gateway=)",
	[WHARF_CAUSE_PORT_DOWN] =
		"this side's port was down until the timeout: check the cable, or bring the interface up",
	[WHARF_CAUSE_FORBIDDEN] =
		"a firewall forbade the packets until the timeout: allow UDP to the peer's port, and its replies",
	[WHARF_CAUSE_MTU] =
		"the path to the peer drops large packets: lower mtu= on either side, to 1280 or else 576; or, from udp to af_packet on a veth, set gso=0",
	[WHARF_CAUSE_AUTHENTICATION] =
		"the peer has no key in common with this side, or has no key at all: give both the same key file",
	[WHARF_CAUSE_POLICY] =
		"the channel is weaker than the policy of a device, an endpoint or a region: give both sides the same key file, and raise this side's policy",
	[WHARF_CAUSE_LIMIT] =
		"the peer is at a limit, for this host or in all: have less under way and try again, or raise its max_channels, max_host_channels, max_flows or state_bytes",
};

const char *
wharf_status_name(enum wharf_status status)
{
	return (size_t)status < RTE_DIM(statuses) ? statuses[status].name : "unknown status";
}

static const char *
describe(uint32_t status, uint32_t cause)
{
	if (status != WHARF_STATUS_OK && cause != WHARF_CAUSE_NONE && cause < RTE_DIM(causes))
		return causes[cause];
	return statuses[status].sentence;
}

const char *
wharf_completion_describe(const struct wharf_completion *completion)
{
	if (completion == NULL || completion->status >= RTE_DIM(statuses))
		return "this is not a completion that Wharf made";
	return describe(completion->status, completion->cause);
}

const char *
wharf_event_describe(const struct wharf_event *event)
{
	if (event == NULL || event->status >= RTE_DIM(statuses))
		return "this is not an event that Wharf made";
	if (event->kind == WHARF_EVENT_PIN_LIMIT)
		return "too little memory may be locked, so the CPU is copying what the NIC could move: raise `ulimit -l` (LimitMEMLOCK= in a systemd unit)";
	if (event->status == WHARF_STATUS_OK)
		return wharf_event_name(event->kind);
	return describe(event->status, event->cause);
}
