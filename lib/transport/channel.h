/*
 * A channel carries frames reliably between two loops. It does no I/O and reads
 * no clock: packets and the time go in; packets and a deadline come out.
 *
 * It never keeps a frame's bytes. With each frame that the caller writes it
 * records a span, a few words that say what the frame was. If the packet is lost
 * its spans appear on the backlog, and the caller writes them again, if they still
 * matter. So frames may arrive twice, and in any order.
 *
 * To receive:  wf_channel_admit(), wf_channel_acked() for an ACK frame, and then
 *              wf_channel_hold(), unless there was no room for some frame.
 * To send:     while wf_channel_must_send() or there are new frames and
 *              wf_channel_has_window(): wf_channel_begin(), frames, wf_channel_seal(),
 *              wf_channel_finish().
 * Then:        wf_channel_deadline(), and wf_channel_expire() when that has come.
 *
 * A lossless channel has a link that keeps every packet whole and in order. It
 * records nothing, has no checksums or ACK frames, and never has anything in
 * flight. To receive, wf_channel_take_next(). What it owes is to be sent at once.
 */
#ifndef WHARF_TRANSPORT_CHANNEL_H
#define WHARF_TRANSPORT_CHANNEL_H

#include "base/clock.h"
#include "base/deque.h"
#include "base/ranges.h"
#include "transport/congestion.h"
#include "transport/intake.h"
#include "transport/packet.h"
#include "transport/shield.h"

/* How long an acknowledgement waits for a packet to ride on. */
#define CHANNEL_ACK_DELAY (10 * MICROSECOND)
/* The same if more was promised, in case it does not come. */
#define CHANNEL_ACK_PATIENCE MILLISECOND

struct limits {
	uint32_t max_datagram;
	uint32_t window; /* Packets in flight. */
	uint32_t ack_delay_ns;
};

/* What one loop's channels share. */
struct transport {
	uint64_t identity;
	struct shield_common *shields; /* NULL if the loop has no key. */
	uint8_t least_protection;
	struct limits limits;
	uint64_t timeout_ns;
	uint64_t idle_ns; /* Or NEVER. */
	struct intake intake;
	uint32_t in_hosts_ns; /* The mean of that part of recent round trips, with any peer. */
	uint64_t slowdowns;
	uint64_t packets_lost;
	uint64_t probes_sent;
};

/* The caller's account of a frame. The channel sorts by `born`, and cuts rows by `length`. */
struct span {
	void *owner;
	uint64_t number;
	uint64_t offset;
	uint32_t born; /* The packet that first carried these bytes. */
	uint16_t length;
	uint8_t kind;
	uint8_t code;
};

/* Kinds from this on are a few bytes that answer the peer, and never wait for the window. */
#define SPAN_LIGHT 0x10

/* A frame in flight, or a row of packets that each carry the next `length` bytes of one stream. */
struct sent_span {
	struct span span;
	uint64_t packet; /* The first. */
	uint64_t sent_at;
	uint32_t pending; /* A bit for each packet that is neither acknowledged nor lost. */
	bool leads;	  /* It is its packet's first. */
	bool weighs;	  /* It is its packet's first that is not light. */
};

#define CHANNEL_ROW_MAX 32

enum channel_state {
	CHANNEL_GREETING,
	CHANNEL_CONFIRMING,
	CHANNEL_OPEN,
	CHANNEL_RETIRING, /* It has asked to end, and sends nothing else until it knows. */
};

/* The numbers of the packets that are held. */
struct received {
	struct range newest;
	struct ranges *older; /* NULL until there is a gap. */
	uint64_t floor;	      /* All below it count as seen. */
};

/* See narrows.c. */
struct narrows {
	uint64_t since;
	uint64_t trial; /* The latest padded packet, or 0. */
	uint32_t born;	/* Of the frame that keeps being lost. */
	uint8_t losses;
	uint8_t backoff; /* Doublings of the probe interval. */
	bool trial_due;
	bool found;
};

struct channel {
	struct transport *transport;
	struct shield *shield; /* NULL unless it is protected, or is asking to be. */
	struct channel_ids ids;
	enum channel_state state;
	/* As agreed; the delay is the peer's. A shield's overhead has been taken off. */
	struct limits limits;
	/* How many things the caller is waiting for. While there are any, silence times out. */
	uint32_t awaited;
	uint8_t traffic_class;
	/* It must end, as when a span was forgotten for want of memory. */
	bool broken;
	bool lossless;
	bool severed;	 /* It is lossless, and its link has ended. */
	bool accept_due; /* It is lossless, so no frame may go before its ACCEPT. */

	/* Sending. */
	bool backlog_urgent;
	bool probe_due;
	bool paced; /* It is waiting for the congestion's `send_at`. */
	uint32_t in_flight;
	uint32_t load;	   /* Those that are not all light. */
	uint32_t load_max; /* 0 while it is paced, or not open. */
	uint64_t next_packet;
	uint64_t bytes_sent; /* The caller counts these, and `bytes_received`. */
	uint64_t last_recorded;
	uint64_t last_weighed;
	uint64_t last_prompt;
	uint64_t prompted_at;
	struct deque sent;    /* Of struct sent_span, oldest first. */
	struct deque backlog; /* Of struct span. */

	struct congestion congestion;

	/* Loss and silence. */
	uint64_t largest_acked;
	uint64_t last_lost;
	uint64_t packets_lost;
	uint64_t rtt_latest;
	uint64_t rtt_mean; /* Zero until there is a sample. */
	uint64_t rtt_deviation;
	uint64_t loss_at;
	uint64_t probe_at;
	uint64_t probed_at;    /* The last PING or greeting. */
	uint64_t probe_packet; /* The last PING, until it is answered; or 0. */
	uint64_t quiet_since;
	uint64_t rested_since; /* The same, once it has freed its buffers. */
	struct narrows narrows;
	uint32_t probes;    /* Since the last answer. */
	uint8_t reordering; /* Quarters of a round trip that a packet may be late. */
	uint8_t true_losses;
	bool listening; /* Silence counts. */
	bool overdue;	/* The peer has found it idle, so it is as soon as it rests. */

	/* Receiving. */
	bool ack_owed;
	bool ack_wanted; /* Soon, since no more was promised. */
	bool ack_due;
	bool pushed;   /* The peer is waiting for the acknowledgement that is owed. */
	bool replying; /* Pushes have lately been answered in time to carry it. */
	uint8_t ack_repeats;
	uint16_t marks_heard;
	uint32_t unacked;
	uint32_t packets_missed; /* Numbers below the newest that never came. It saturates. */
	uint64_t ack_at;
	uint64_t pushed_at;
	uint64_t largest_at;
	uint16_t largest_waited_us;
	uint16_t marks_received;
	uint32_t epoch; /* The intake's, when it was last counted. */
	struct received received;
	uint64_t bytes_received;

	/* The handshake. */
	uint64_t remote_identity;
	uint16_t network_datagram; /* If it is lossless: what its largest would otherwise be. */
	uint8_t protection;	   /* What it asks for, until it opens. */
	uint8_t least_protection;
	bool offers_lossless; /* In its next CONFIRM. */
	bool has_offered_lossless;
	struct wire_cookie cookie;

	uint8_t code_heard; /* In the last ACK. It is here to fill a gap. */
};

void wf_channel_init(struct channel *channel, struct transport *transport, uint32_t id);
void wf_channel_free(struct channel *channel);
/* Frees what it can make again, when it has nothing in flight or to send. */
void wf_channel_trim(struct channel *channel);
/* Gives back most of the room for spans that it is not using. */
void wf_channel_shrink(struct channel *channel);

/* Receiving: ack.c and loss.c */

static inline bool
wf_channel_has_opened(const struct channel *channel)
{
	return channel->state >= CHANNEL_OPEN;
}

/* A channel that is opening may be accepted twice, and must hear only the one that it chose. */
static inline bool
wf_channel_is_from(const struct channel *channel, const struct wire_header *header)
{
	return wf_channel_has_opened(channel) && le32(header->sender) == channel->ids.theirs;
}

/* The number of the packet that would be in order. */
static inline uint64_t
wf_channel_expected(const struct channel *channel)
{
	return channel->received.newest.end;
}

static inline void
wf_channel_heard(struct channel *channel, uint64_t now)
{
	channel->quiet_since = now;
	if (channel->in_flight == 0)
		channel->probes = 0;
}

bool wf_channel_has_seen(const struct channel *channel, uint64_t number);
/* Gives the packet's full number, or false if it has been seen. */
bool wf_channel_admit(struct channel *channel, const struct wire_header *header, uint64_t now,
		      uint64_t *number);
/* False if the frame makes no sense. */
bool wf_channel_acked(struct channel *channel, const struct wire_ack *ack, uint64_t now);
void wf_channel_pinged(struct channel *channel);
/* Every frame of the packet is held. `reliable`: it had one that the peer would send again. */
void wf_channel_hold(struct channel *channel, const struct wire_header *header, uint64_t number,
		     bool reliable, uint64_t now);
/* The same for the `count` packets that are next in order, which were reliable and not pushed. */
void wf_channel_hold_more(struct channel *channel, uint32_t count);

/* For a packet of frames on a retiring channel. True if the peer will not end it. */
bool wf_channel_resume(struct channel *channel, const struct wire_header *header);

/* For a packet on a lossless channel. False if it is not the next, when the channel must end. */
static inline bool
wf_channel_take_next(struct channel *channel, const struct wire_header *header, uint64_t now)
{
	if (unlikely(le32(header->number) != (uint32_t)wf_channel_expected(channel)))
		return false;
	if (unlikely(channel->state == CHANNEL_RETIRING))
		wf_channel_resume(channel, header);
	channel->received.newest.end++;
	wf_channel_heard(channel, now);
	if (header->flags & PACKET_PUSH) {
		channel->pushed = true;
		channel->pushed_at = now;
	}
	return true;
}

/* How many spans it has memory for. */
static inline uint32_t
wf_channel_span_room(const struct channel *channel)
{
	return channel->sent.capacity + channel->backlog.capacity;
}

/* Between the transport's own files. */

void wf_channel_write_ack(struct channel *channel, struct writer *writer, uint64_t now);
void wf_channel_forget_older(struct channel *channel);
void wf_channel_write_ping(struct channel *channel, struct writer *writer, uint64_t now);
void wf_channel_sample_rtt(struct channel *channel, uint64_t rtt, uint64_t in_hosts);
/* Brings `load_max` up to date with the state and the congestion. */
void wf_channel_regulate(struct channel *channel);
void wf_narrows_lose(struct channel *channel, uint32_t born, uint64_t now);
void wf_channel_find_losses(struct channel *channel, uint64_t now);
/* The peer has answered, so probing starts over. */
void wf_channel_restart_probe(struct channel *channel, uint64_t now);

/* Sending */

/* Asks for a packet soon, though not now: whatever is waiting may find one to share. */
static inline void
wf_channel_owe(struct channel *channel)
{
	channel->ack_owed = true;
	channel->ack_wanted = true;
}

/* A packet is leaving with all that was owed. */
static inline void
wf_channel_settle(struct channel *channel)
{
	channel->ack_owed = false;
	channel->ack_wanted = false;
	channel->ack_due = false;
	channel->pushed = false;
	channel->unacked = 0;
	channel->ack_at = NEVER;
}

/* Adds to the backlog. A span that is not urgent waits as an acknowledgement does. */
void wf_channel_queue(struct channel *channel, const struct span *span, bool urgent);

/* The same for frames that have been sent before, which keep their place in the order. */
void wf_channel_requeue(struct channel *channel, const struct span *span);

static inline struct span *
wf_channel_backlog(const struct channel *channel)
{
	return channel->backlog.count == 0 ? NULL :
					     wf_deque_at(&channel->backlog, 0, sizeof(struct span));
}

static inline bool
wf_channel_has_window(const struct channel *channel)
{
	return channel->load < channel->load_max;
}

/* How many packets may leave now, if any may. */
static inline uint32_t
wf_channel_window(const struct channel *channel)
{
	return RTE_MIN(channel->load_max - channel->load, channel->congestion.burst);
}

static inline bool
wf_channel_must_send(const struct channel *channel)
{
	return channel->ack_due || channel->probe_due ||
	       (channel->backlog_urgent && (wf_channel_has_window(channel) ||
					    wf_channel_backlog(channel)->kind >= SPAN_LIGHT));
}

/* There is more to send than the window allows, so it is worth growing. */
static inline void
wf_channel_blocked(struct channel *channel)
{
	channel->congestion.round.limited = true;
}

/*
 * The flags of a packet that more will follow, and that `ahead` unrecorded ones go before. It
 * prompts in each round trip, and in each quarter of a window that is filling, since a whole one
 * that is freed at once leaves as one burst. The receiver sees to the quarters of its own.
 */
static inline uint8_t
wf_channel_prompt(struct channel *channel, uint32_t ahead, uint64_t now)
{
	uint32_t allowed = channel->congestion.allowed;
	uint64_t packet = channel->next_packet + ahead;
	bool filling =
		allowed < channel->limits.window &&
		(channel->congestion.gap_ns != 0 || (channel->load + ahead + 1) * 2 > allowed);

	if (!(filling && (packet - channel->last_prompt) * 4 >= allowed) &&
	    (channel->load == 0 || now - channel->prompted_at <= channel->rtt_mean))
		return PACKET_MORE;
	channel->last_prompt = packet;
	channel->prompted_at = now;
	return PACKET_PROMPT;
}

/* The key that a shielded channel has chosen, if the loop still has that. */
static inline const struct shared_key *
wf_channel_key(const struct channel *channel)
{
	return wf_keyring_find(&channel->shield->common->keyring, channel->shield->key_id);
}

/* What a packet of frames takes besides `limits.max_datagram`. */
static inline uint32_t
wf_channel_overhead(const struct channel *channel)
{
	return channel->shield != NULL && wf_channel_has_opened(channel) ? WIRE_SHIELD_OVERHEAD : 0;
}

/* For what must be one packet. A program that works on one host then works between two. */
static inline uint32_t
wf_channel_lone_limit(const struct channel *channel)
{
	return channel->lossless ? channel->network_datagram : channel->limits.max_datagram;
}

/* Packets from now on are no larger than this. */
void wf_channel_narrow(struct channel *channel, uint32_t max_datagram);
/* Writes the packet that `narrows.trial_due` asks for, and returns its length. */
size_t wf_narrows_try(struct channel *channel, void *bytes, uint64_t now);

/* The next packet can have new frames, and needs nothing before them but a one-range ACK. */
static inline bool
wf_channel_is_clear(const struct channel *channel)
{
	return wf_channel_has_window(channel) && channel->backlog.count == 0 &&
	       channel->ack_repeats == 0 && !channel->probe_due && !channel->broken;
}

/* Starts a packet on an open channel. `bytes` has room for a datagram. */
static inline void
wf_channel_start(const struct channel *channel, struct writer *writer, void *bytes)
{
	uint32_t number = (uint32_t)channel->next_packet;

	wf_writer_start(writer, bytes, channel->limits.max_datagram, PACKET_FRAMES, channel->ids)
		->number = le32(number);
}

/* The same, with any ACK and PING. */
static inline void
wf_channel_begin(struct channel *channel, struct writer *writer, void *bytes, uint64_t now)
{
	wf_channel_start(channel, writer, bytes);
	if (channel->ack_owed || channel->ack_due)
		wf_channel_write_ack(channel, writer, now);
	if (unlikely(channel->probe_due))
		wf_channel_write_ping(channel, writer, now);
}

/* Notes a frame of the packet that is being written, and like ones of the `row - 1` after it. */
static inline void
wf_channel_record(struct channel *channel, struct span span, uint32_t row, uint64_t now)
{
	uint64_t packet = channel->next_packet;
	bool leads = channel->last_recorded != packet;
	bool weighs = span.kind < SPAN_LIGHT && channel->last_weighed != packet;
	struct sent_span *slot;

	if (channel->lossless)
		return;
	slot = wf_deque_push(&channel->sent, sizeof(*slot));
	if (unlikely(slot == NULL)) {
		channel->broken = true;
		return;
	}
	channel->last_recorded = packet;
	if (leads) {
		if (channel->in_flight == 0)
			wf_channel_restart_probe(channel, now);
		channel->in_flight += row;
	}
	if (weighs) {
		if (channel->load == 0)
			channel->prompted_at = now;
		channel->last_weighed = packet;
		channel->load += row;
		if (unlikely(channel->congestion.gap_ns != 0) &&
		    wf_congestion_pace(&channel->congestion, row, now)) {
			channel->paced = true;
			channel->load_max = 0;
		}
	}
	*slot = (struct sent_span){.span = span,
				   .packet = packet,
				   .sent_at = now,
				   .pending = UINT32_MAX >> (CHANNEL_ROW_MAX - row),
				   .leads = leads,
				   .weighs = weighs};
}

/* For a packet that `ahead` unfinished ones go before. Returns its new length. */
static inline size_t
wf_channel_seal_bytes(struct channel *channel, uint32_t ahead, uint8_t *bytes, size_t length)
{
	if (likely(channel->shield == NULL))
		return channel->lossless && likely(!channel->severed) ?
			       length :
			       wf_packet_seal(bytes, length);
	return wf_shield_seal(channel->shield, channel->next_packet + ahead, bytes, length);
}

/* Returns the packet's length. */
static inline size_t
wf_channel_seal(struct channel *channel, const struct writer *writer, uint8_t flags)
{
	((struct wire_header *)writer->start)->flags = flags;
	return wf_channel_seal_bytes(channel, 0, writer->start, writer->at - writer->start);
}

/* For a push of ours that is about to leave: it may be the reply to one of the peer's. */
static inline void
wf_channel_reply(struct channel *channel, uint64_t now)
{
	if (now - channel->pushed_at <= CHANNEL_ACK_DELAY)
		channel->replying = true;
}

/* After its spans have been recorded. The packet may have left by then. */
static inline void
wf_channel_finish(struct channel *channel, uint32_t row)
{
	channel->backlog_urgent = channel->backlog.count != 0;
	channel->next_packet += row;
}

/* Time: timer.c */

enum channel_news {
	CHANNEL_BUSY,
	CHANNEL_RESTING, /* It has freed its buffers. */
	CHANNEL_IDLE,	 /* Call one of the two below. */
	/* It must end. */
	CHANNEL_SILENT,
	CHANNEL_TOO_LARGE,
	CHANNEL_BROKEN,
};

uint64_t wf_channel_deadline(struct channel *channel, uint64_t now);
enum channel_news wf_channel_expire(struct channel *channel, uint64_t now);

/* Asks whether the peer is still there. */
void wf_channel_doubt(struct channel *channel, uint64_t now);
/* Asks it to end the channel. */
void wf_channel_retire(struct channel *channel, uint64_t now);
/* A lossless channel's link has ended. From now on it only probes, in packets that have checksums.
 */
void wf_channel_sever(struct channel *channel, uint64_t now);

#endif
