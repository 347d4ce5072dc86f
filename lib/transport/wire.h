/*
 * The whole wire format. docs/protocol.md explains it.
 *
 * Everything is little-endian and unaligned. A packet is a header, a body and a
 * CRC32C of both. On a protected channel, a packet of frames has a tag instead.
 */
#ifndef WHARF_TRANSPORT_WIRE_H
#define WHARF_TRANSPORT_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/endian.h"

#define WIRE_VERSION 1

/* Every counter starts just below its 32-bit wrap, so that the wrap is everyday work. */
#define WIRE_FIRST_NUMBER UINT64_C(0xffffffc0)

#define WIRE_CHECKSUM_SIZE 4
#define WIRE_DATAGRAM_MIN  512
#define WIRE_WINDOW_MIN	   4
#define WIRE_WINDOW_MAX	   4096
/* The largest packet of a lossless channel, whatever LIMITS says. */
#define WIRE_LOSSLESS_DATAGRAM 16384
#define WIRE_ACK_DELAY_MAX     25000000 /* Nanoseconds. */

/* Requests on a flow, from the oldest that is unanswered to the newest that was sent. */
#define WIRE_FLOW_WINDOW 4096
/* Messages that a flow may always have unmatched, whatever the receiver's pool has left. */
#define WIRE_BASE_CREDIT 4
#define WIRE_FLOWS_MAX	 65536
#define WIRE_LENGTH_MAX	 (UINT64_C(1) << 40)
#define WIRE_RANGES_MAX	 (UINT32_C(1) << 20)
#define WIRE_CLASS_MAX	 15
#define WIRE_MEMBERS_MAX 64
/* Bytes that an atomic changes, and bytes of data in a step of a connection. */
#define WIRE_ATOMIC_MAX 4096
#define WIRE_STEP_MAX	256

/* Packets */

enum packet_type {
	PACKET_FRAMES = 0xd0,
	PACKET_HELLO,
	PACKET_CHALLENGE,
	PACKET_CONFIRM,
	PACKET_ACCEPT,
	PACKET_CLOSE,
	PACKET_RESET,
	PACKET_INCOMPATIBLE,
	PACKET_RETIRE,
	PACKET_CHECK,
	PACKET_ECHO,
	PACKET_TOO_LARGE,
	PACKET_REFUSE,
	PACKET_TYPE_END,
	/* Outside the protocol: one type byte, the caller's bytes, and perhaps a checksum. */
	PACKET_RAW = 0xde,
	PACKET_RAW_CHECKED,
};

/* The sender has nothing more to send, and is waiting to hear about this. */
#define PACKET_PUSH 0x01
/* It has more, and wants an acknowledgement now. */
#define PACKET_PROMPT 0x02
/* It has more, and will say when it wants one. */
#define PACKET_MORE 0x04

enum wire_protection {
	PROTECTION_NONE,
	PROTECTION_SIGNED,
	PROTECTION_ENCRYPTED,
};

/* In the `number` of a CLOSE: word of a call that was handed over may not have arrived. */
#define CLOSE_HANDED_OVER 0x1

/* The `number` of a REFUSE. */
enum wire_refusal {
	REFUSAL_NEEDS_SIGNED = PROTECTION_SIGNED,
	REFUSAL_NEEDS_ENCRYPTED = PROTECTION_ENCRYPTED,
	REFUSAL_KEY,
	REFUSAL_LIMIT,
};

struct WIRE wire_header {
	uint8_t type;
	uint8_t flags;
	uint8_t path; /* Zero, and ignored: room for multipath. */
	/* For frames, the channel's. Any other packet is signed, and so has a signature, or not. */
	uint8_t protection;
	rte_le32_t number;
	/* Each side's id for the channel, or 0 if it has none yet. */
	rte_le32_t receiver;
	rte_le32_t sender;
};

/* The body of every packet from CLOSE on: its sender's identity, or for CHECK and ECHO a nonce. */
struct WIRE wire_word {
	rte_le64_t word;
};

/* The same in a signed packet. */
struct WIRE wire_signed_word {
	rte_le64_t word;
	rte_le64_t site; /* In a RESET: stands for the address that its sender was reached at. */
};

struct WIRE wire_cookie {
	uint8_t bytes[32];
};

/* Offered by a CONFIRM that goes by shared memory, and granted by the ACCEPT. */
#define FEATURE_LOSSLESS UINT64_C(1)

/* The body of HELLO, CHALLENGE, CONFIRM and ACCEPT. Parameters follow, shaped like frames. */
struct WIRE wire_handshake {
	rte_le16_t version_least;
	rte_le16_t version_most;
	uint8_t traffic_class;
	uint8_t protection;
	rte_le16_t reserved;
	rte_le64_t features; /* FEATURE_*. Those that are not known are ignored. */
	rte_le64_t identity;
	struct wire_cookie cookie;
};

/* Protection */

#define WIRE_TAG_SIZE	16
#define WIRE_NONCE_SIZE 16
#define WIRE_SIGNERS	2
/* A key serves 2^this packets, half of what RFC 9001 allows AES-GCM at any size. */
#define WIRE_EPOCH_LOG2 22

/* HKDF's `info`, or how it begins. */
#define WIRE_LABEL_ID	   "wharf 1 id"
#define WIRE_LABEL_SIGNING "wharf 1 signing"
#define WIRE_LABEL_CHANNEL "wharf 1 channel"
#define WIRE_LABEL_PACKETS "wharf 1 packets"

/* Between the body and the checksum. Each tag is of all before the first. The unused are zero. */
struct WIRE wire_signature {
	rte_le32_t ids[WIRE_SIGNERS];
	uint8_t tags[WIRE_SIGNERS][WIRE_TAG_SIZE];
};

/* The `info` for the secrets of one direction of a channel. */
struct WIRE wire_binding {
	char label[sizeof(WIRE_LABEL_CHANNEL)];
	uint8_t protection;
	uint8_t traffic_class;
	struct WIRE wire_party {
		rte_le32_t id;
		rte_le64_t identity;
	} sender, receiver;
};

/* The `info` for the key of one epoch. */
struct WIRE wire_epoch {
	char label[sizeof(WIRE_LABEL_PACKETS)];
	rte_le64_t epoch;
};

/* Frames */

/* In a type: a receiver that does not know it must not skip it. */
#define FRAME_REQUIRED 0x80

enum frame_type {
	FRAME_PADDING = 0x00,
	FRAME_PING = FRAME_REQUIRED,
	FRAME_ACK,
	FRAME_FLOW,
	/* The rest belong to the flow that the last FLOW frame named. */
	FRAME_REQUEST,
	FRAME_MORE,
	FRAME_OUTCOME,
	FRAME_PULL,
	FRAME_DATA,
	FRAME_RELEASE,
	FRAME_RECALL,
	FRAME_RETURN,
	FRAME_DATAGRAM,
	FRAME_HANG_UP,
	FRAME_RAIL,
	FRAME_LOAN,
	FRAME_REPAY,
	FRAME_LEASE,
	FRAME_DONE,
	FRAME_TYPE_END,
};

enum parameter_type {
	PARAMETER_LIMITS = FRAME_REQUIRED,
	PARAMETER_NONCES,
};

struct WIRE wire_frame {
	uint8_t type;
	uint8_t code;	   /* Each type gives it its own meaning. */
	rte_le16_t length; /* Including this header. */
};

struct WIRE wire_limits {
	struct wire_frame frame;
	rte_le32_t max_datagram;
	rte_le32_t window;
	rte_le32_t ack_delay_ns;
};

/* Of a signed greeting. */
struct WIRE wire_nonces {
	struct wire_frame frame;
	uint8_t own[WIRE_NONCE_SIZE];
	uint8_t echo[WIRE_NONCE_SIZE]; /* In an answer, that of what it answers. */
	rte_le64_t site;
};

#define WIRE_ACK_RANGES_MAX 16

/* From `largest` down: `count` packets that are held, then `gap` that are not. */
struct WIRE wire_ack_range {
	rte_le16_t count;
	rte_le16_t gap;
};

/* An ACK's `code`. The tide turns for all of a loop's senders at once. */
#define ACK_TIDE 0x80
/* The loop is behind, so its senders must share its window. */
#define ACK_PRESSED 0x40
/* It has 2^(this / STEPS) of them. */
#define ACK_CROWD	0x3f
#define ACK_CROWD_STEPS 4

struct WIRE wire_ack {
	struct wire_frame frame;
	rte_le32_t largest;
	rte_le32_t delay_ns;  /* Since the largest was read. */
	rte_le16_t waited_us; /* What else the host added to its round trip, at most. */
	rte_le16_t marked;    /* Packets that have come with ECN's mark. It wraps. */
	struct wire_ack_range ranges[];
};

struct WIRE wire_flow {
	struct wire_frame frame;
	rte_le32_t source;
	rte_le32_t destination;
};

enum wire_op {
	WIRE_OP_SEND = 1,
	WIRE_OP_WRITE,
	WIRE_OP_READ,
	WIRE_OP_ATOMIC,
	WIRE_OP_NOP,
	/* The rest are for the endpoint itself. Those after RESOLVE have their word in the tag. */
	WIRE_OP_RESOLVE,
	WIRE_OP_TOKEN,
	WIRE_OP_CALL,
	WIRE_OP_ACCEPT,
	WIRE_OP_REJECT,
	WIRE_OP_READY,
	WIRE_OP_END,
};

/* Each option that has a field adds it after the header, in this order. */
#define REQUEST_LENGTH	  0x0001 /* 64 bits. Without it the frame has the whole payload. */
#define REQUEST_PLACE	  0x0002 /* struct wire_place */
#define REQUEST_RANGES	  0x0004 /* 32 bits: so many wire_range come before the payload. */
#define REQUEST_OFFER	  0x0008 /* The payload stays with the sender, to be pulled. */
#define REQUEST_TAG	  0x0010 /* 64 bits */
#define REQUEST_IMMEDIATE 0x0020 /* 64 bits */
#define REQUEST_NOTIFY	  0x0040 /* struct wire_notify */
#define REQUEST_STRIDE	  0x0080 /* struct wire_stride */
#define REQUEST_ATOMIC	  0x0100 /* struct wire_atomic */
#define REQUEST_ADD	  0x0200 /* The notice is added, not stored. */
#define REQUEST_SOLICITED 0x0400
#define REQUEST_ORDERED	  0x0800 /* Its completion follows those of earlier requests. */
#define REQUEST_UNHELD	  0x1000 /* If no receive is waiting, it is taken as an offer. */

#define REQUEST_OPTIONS 0x1fff
#define REQUEST_EXTRAS	0x0ff0

/* Begins a request, or in a DATAGRAM is one. `code` is its wire_op. Its stream follows. */
struct WIRE wire_request {
	struct wire_frame frame;
	rte_le32_t number;
	rte_le16_t follows; /* It waits for all up to `number - follows`; 0 for none. */
	rte_le16_t options;
};

struct WIRE wire_place {
	rte_le64_t key;
	rte_le64_t token;
	rte_le64_t offset;
};

struct WIRE wire_range {
	struct wire_place place;
	rte_le64_t length;
};

struct WIRE wire_notify {
	struct wire_place place;
	rte_le64_t value;
};

/* The one place or range is pieces of this length, which begin `stride` apart. */
struct WIRE wire_stride {
	rte_le64_t piece;
	rte_le64_t stride;
};

#define WIRE_ATOMIC_ARRAYS_MAX 2

/* The operations and types are those of wharf/atomic.h. */
struct WIRE wire_atomic {
	uint8_t op;
	uint8_t type;
	uint8_t arrays; /* Of operands, in its stream. */
	uint8_t fetch;	/* The old values come back as DATA. */
};

/* The DATA that answers a RESOLVE. */
struct WIRE wire_members {
	rte_le32_t count;
	struct WIRE wire_member {
		uint8_t ip[16];
		rte_le16_t port;
		rte_le32_t endpoint;
	} at[WIRE_MEMBERS_MAX];
};

/* More of a request's stream. */
struct WIRE wire_more {
	struct wire_frame frame;
	rte_le32_t number;
	rte_le64_t offset;
};

enum wire_result {
	RESULT_OK,
	RESULT_DEFERRED, /* The envelope is held, and the payload will be pulled. */
	RESULT_FAILED,
	RESULT_UNSUPPORTED,
	RESULT_NO_ENDPOINT,
	RESULT_BAD_KEY,
	RESULT_BAD_TOKEN,
	RESULT_BAD_RIGHTS,
	RESULT_BAD_BOUNDS,
	RESULT_BAD_ALIGNMENT,
	RESULT_FAULT,
	RESULT_NOT_READY,
	RESULT_WRONG_KIND,
	RESULT_BAD_POLICY,
	RESULT_OVER_LIMIT,
	RESULT_END,
};

/* With a failure: some of the request may have taken effect. */
#define RESULT_PARTIAL 0x80

/* What became of `count` requests; `code` is their wire_result. */
struct WIRE wire_outcome {
	struct wire_frame frame;
	rte_le64_t first;
	rte_le32_t count;
	rte_le32_t credit; /* The flow may spend up to this total. */
};

/* An OUTCOME of RESULT_OK for recent requests, in fewer bytes. `code` is their count. */
struct WIRE wire_done {
	struct wire_frame frame;
	rte_le32_t first;
	rte_le32_t credit;
};

struct WIRE wire_pull {
	struct wire_frame frame;
	rte_le64_t number;
	rte_le64_t length;
};

/* The `code` of DATA, RELEASE, LOAN and REPAY. */
enum wire_subject {
	SUBJECT_MEMORY,
	SUBJECT_MESSAGE,
	SUBJECT_WRITE, /* For the last two alone: a loan in place of MORE. */
};

/* Bytes for a read or a pull. */
struct WIRE wire_data {
	struct wire_frame frame;
	rte_le64_t number;
	rte_le64_t offset;
};

/* The initiator is done with a request, whether or not the target is. */
struct WIRE wire_release {
	struct wire_frame frame;
	rte_le64_t number;
};

/* RECALL has the total granted, and RETURN the total given back. */
struct WIRE wire_credit {
	struct wire_frame frame;
	rte_le32_t total;
};

/* In a connection's name: the caller's loop takes channels from anyone. */
#define NAME_LISTENS UINT64_C(1)

enum wire_parting {
	HANG_UP_UNCONNECTED,
	HANG_UP_CONNECTED,
	HANG_UP_HANDED_OVER, /* Only the listener parts: another loop will accept. */
};

/* Ends a connection or a call. `code` is an enum wire_parting. */
struct WIRE wire_hang_up {
	struct wire_frame frame;
	rte_le64_t name;
};

/* Offload */

/* Loans that are not repaid, and leases, in each direction of a channel. */
#define WIRE_LOANS_MAX	16
#define WIRE_LEASES_MAX 256

enum wire_purpose {
	PURPOSE_LOANS,
	PURPOSE_LEASES,
	PURPOSES,
};

/* The `code` of RAIL. The first two are the lender's to send, and the rest the borrower's. */
enum wire_rail_step {
	RAIL_OFFER,
	RAIL_CLOSED,
	RAIL_JOIN,
	RAIL_QUIT,
	RAIL_USELESS, /* As QUIT, and another would probably be no better. */
	RAIL_STEPS,
};

struct WIRE wire_rail {
	struct wire_frame frame;
	rte_le32_t serial;
	uint8_t purpose;
	uint8_t card[16]; /* The driver's, in OFFER and JOIN. */
};

struct WIRE wire_window {
	rte_le32_t rail; /* Its serial. */
	rte_le32_t key;
	rte_le64_t address;
};

/* Bytes of a stream that are there to be fetched. */
struct WIRE wire_loan {
	struct wire_frame frame;
	rte_le64_t number;
	rte_le64_t offset;
	rte_le32_t length;
	struct wire_window window;
};

/* In the `code` of REPAY: nothing was taken, so send frames. */
#define REPAY_DECLINED 0x80

struct WIRE wire_repay {
	struct wire_frame frame;
	rte_le64_t number;
	rte_le64_t offset; /* Where the stream is to go on. */
};

/* `code` is its rights, as wharf/region.h numbers them, or 0 if the slot is now free. */
struct WIRE wire_lease {
	struct wire_frame frame;
	rte_le32_t slot;
	rte_le32_t version;
	struct wire_place place; /* Of its first byte. */
	rte_le64_t length;
	struct wire_window window;
};

/* What a packet has besides one flow's frames. */
#define WIRE_PACKET_OVERHEAD                                                                       \
	(sizeof(struct wire_header) + sizeof(struct wire_flow) + WIRE_CHECKSUM_SIZE)

/* What a protected packet of frames has more than that. */
#define WIRE_SHIELD_OVERHEAD (WIRE_TAG_SIZE - WIRE_CHECKSUM_SIZE)

/* Of a packet from CLOSE on. */
static inline size_t
wf_word_size(bool is_signed)
{
	return sizeof(struct wire_header) + WIRE_CHECKSUM_SIZE +
	       (is_signed ? sizeof(struct wire_signed_word) + sizeof(struct wire_signature) :
			    sizeof(struct wire_word));
}

/* The longest plain message that takes one packet, on any channel of a device. */
static inline uint32_t
wf_message_room(uint32_t max_datagram, bool has_key)
{
	return max_datagram - WIRE_PACKET_OVERHEAD - sizeof(struct wire_request) -
	       (has_key ? WIRE_SHIELD_OVERHEAD : 0);
}

/* How far `number` is ahead of `reference`, in a space that wraps. */
static inline int32_t
wf_ahead(uint32_t number, uint64_t reference)
{
	return (int32_t)(number - (uint32_t)reference);
}

/* The full number nearest to `reference` that ends in these 32 bits. */
static inline uint64_t
wf_widen(uint32_t number, uint64_t reference)
{
	return reference + (uint64_t)(int64_t)wf_ahead(number, reference);
}

#endif
