/* Writing flows' frames into a packet. */
#ifndef WHARF_CORE_FLOW_COMPOSE_H
#define WHARF_CORE_FLOW_COMPOSE_H

#include "transport/channel.h"

struct circuit;

/* The owner of every span is its flow. */
enum span_kind {
	SPAN_RUN,      /* `length` whole requests, from `number`. */
	SPAN_PART,     /* Of one request's stream. At offset 0 it includes the request's header. */
	SPAN_DATA,     /* Of a source, whose subject is `code`. */
	SPAN_DATAGRAM, /* It only takes its place in the window. */
	SPAN_LOAN,     /* It may find no room, so it keeps its place among these. */
	/* Notes: the span is all that there is to the frame. */
	SPAN_OUTCOME = SPAN_LIGHT,
	SPAN_PULL,
	SPAN_RELEASE, /* `length` is 1 once it has been sent. */
	SPAN_RECALL,
	SPAN_RETURN,
	SPAN_HANG_UP,
	SPAN_RAIL,
	SPAN_REPAY,
	SPAN_LEASE,
};

/* Less payload than this is not worth a frame at the end of a packet. */
#define COMPOSE_LEAST_PART 64

struct composer {
	struct writer writer;
	struct channel *channel;
	const struct flow *flow; /* The one that the packet last named. */
	uint64_t now;
	uint32_t born; /* For the spans that it records. */
	bool has_work; /* Requests or data, rather than notes alone. */
};

/* Only notes, unless the window is `open`. Returns whether new frames may follow. */
bool wf_compose_backlog(struct composer *composer, bool open);

/* Puts the outcomes and credit that flows owe on the backlog. */
void wf_flows_report(struct circuit *circuit);
bool wf_flows_sendable(struct circuit *circuit);
void wf_flows_compose(struct circuit *circuit, struct composer *composer);

/* The room for frames of `flow`. */
static inline size_t
wf_compose_room(const struct composer *composer, const struct flow *flow)
{
	size_t room = wf_writer_room(&composer->writer);

	if (composer->flow == flow)
		return room;
	return room > sizeof(struct wire_flow) ? room - sizeof(struct wire_flow) : 0;
}

/* How many of `wanted` bytes fit after a header. 0 if too few are worth it. */
static inline size_t
wf_compose_fit(const struct composer *composer, const struct flow *flow, size_t header,
	       uint64_t wanted)
{
	size_t room = wf_compose_room(composer, flow);

	if (room >= header + wanted)
		return wanted;
	return room >= header + COMPOSE_LEAST_PART ? room - header : 0;
}

static inline void
wf_compose_record(struct composer *composer, struct span span)
{
	span.born = composer->born;
	composer->has_work |= span.kind < SPAN_LIGHT;
	wf_channel_record(composer->channel, span, 1, composer->now);
}

static inline struct span
wf_note_outcome(uint64_t first, uint16_t count, uint8_t result)
{
	return (struct span){
		.kind = SPAN_OUTCOME, .number = first, .length = count, .code = result};
}

static inline struct span
wf_note_hang_up(uint64_t name, enum wire_parting parting)
{
	return (struct span){.kind = SPAN_HANG_UP, .number = name, .code = parting};
}

static inline struct span
wf_note_release(uint64_t number, enum wire_subject subject)
{
	return (struct span){.kind = SPAN_RELEASE, .number = number, .code = subject};
}

#endif
