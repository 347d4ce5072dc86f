/*
 * All that a client and an owner say to each other. docs/queue-protocol.md explains it.
 *
 * They have a connection, and each message on it is a letter: a number, and then records.
 */
#ifndef WHARF_QUEUE_LETTER_H
#define WHARF_QUEUE_LETTER_H

#include <stddef.h>
#include <stdint.h>

#include "base/endian.h"

#define LETTER_VERSION 1
#define LETTER_MAX     16384

/* An owner listens at this id for plain clients, and at the next two for signed and encrypted. */
#define DOOR_FIRST_ID UINT32_C(0xffffff00)
#define DOORS	      3
/* A listener that has a policy must have a token. This one is no secret. */
#define DOOR_TOKEN 1

#define CLIENT_DEPTH_MAX 4096
/* A client has one to spare, so that it can always detach. */
#define CLIENT_SLOTS_MAX   (CLIENT_DEPTH_MAX + 1)
#define CLIENT_HANDLES_MAX 16384
/* The bytes that a client's unanswered enqueues may carry with them. */
#define CLIENT_WINDOW (256 * 1024)
/* More places than this are listed. */
#define PLACES_MAX 4

#define NONCE_SIZE  16
#define PROOF_SIZE  16
#define SECRET_SIZE 32

/* The data of a call, and of its answer. A later version may add to either. */

struct letter_call {
	uint8_t version; /* The highest that it speaks. */
	uint8_t reserved;
	rte_le16_t slots;
	rte_le32_t epoch;    /* Counts the client's calls, from 1. */
	rte_le64_t identity; /* Random, and the same in each. */
} WIRE;

struct letter_welcome {
	uint8_t version;
	uint8_t result;
	uint8_t nonce[NONCE_SIZE];
} WIRE;

struct letter_header {
	rte_le32_t number; /* From 0, each way. */
} WIRE;

/* How each record begins. */
struct letter_record {
	rte_le16_t size; /* With this. */
	uint8_t kind;
	uint8_t flags;
} WIRE;

enum letter_result {
	QUEUE_OK,
	QUEUE_UNSUPPORTED,
	QUEUE_NO_MEMORY,
	QUEUE_STOPPING,
	QUEUE_TOO_MANY_CLIENTS,
	QUEUE_TOO_MANY_QUEUES,
	QUEUE_FIXED,
	QUEUE_EXISTS,
	QUEUE_UNKNOWN,
	QUEUE_BAD_TOKEN,
	QUEUE_BAD_POLICY,
	QUEUE_DESTROYED,
	QUEUE_RESET,
	QUEUE_WOULD_WAIT,
	QUEUE_TIMED_OUT,
	QUEUE_CANCELLED,
	QUEUE_CHAIN_BROKEN,
	QUEUE_TOO_LARGE,
	QUEUE_TOO_SHORT,
	QUEUE_FAULT,
	QUEUE_FORGOTTEN,
	QUEUE_RESULTS,
};

/* From a client. */

enum letter_ask {
	/* Each of these has one answer. */
	ASK_ENQUEUE = 1,
	ASK_DEQUEUE,
	ASK_PEEK,
	ASK_CREATE,
	ASK_LIST,
	ASK_ATTACH,
	ASK_DETACH,
	ASK_RESET,
	ASK_DESTROY,
	ASK_SET_MODE,
	ASK_QUERY,
	ASK_PROBE,
	ASK_SUBSCRIBE,
	ASK_BYE,
	/* These have none. */
	ASK_FIRST_NOTE = 128,
	ASK_COMMIT = ASK_FIRST_NOTE,
	ASK_RELEASE,
	ASK_CANCEL,
	ASK_FINISH,
	ASK_REATTACH,
};

#define ASK_CHAINED (1u << 0)
/* The one place holds the list of the others. */
#define ASK_LISTED (1u << 1)
#define ASK_RETRY  (1u << 2)

struct letter_request {
	struct letter_record record;
	rte_le16_t slot;   /* It is in use until the answer. */
	rte_le16_t serial; /* Counts the slot's uses, and is never 0. */
	rte_le16_t handle; /* The client's choice, when it attaches. */
} WIRE;

struct letter_place {
	rte_le64_t key;
	rte_le64_t token;
	rte_le64_t offset;
	rte_le64_t length;
} WIRE;

/* ENQUEUE, DEQUEUE, PEEK. Then any ticket, the places, the context, and with no places, bytes. */
struct letter_transfer {
	rte_le64_t timeout_us;
	rte_le64_t length; /* Of the entry, or of the room for one. */
	rte_le16_t context_length;
	uint8_t places;
} WIRE;

/* Names an enqueue of an earlier connection. */
struct letter_ticket {
	rte_le16_t slot;
	rte_le16_t serial;
	rte_le32_t epoch;
} WIRE;

/* SET_MODE. */
struct letter_mode {
	rte_le64_t expiry_us;
	uint8_t mode;
} WIRE;

/* CREATE, before the name. */
struct letter_terms {
	rte_le64_t depth;
	rte_le64_t bytes;
	struct letter_mode mode;
	uint8_t policy;
	uint8_t has_secret;
	uint8_t secret[SECRET_SIZE];
} WIRE;

/* ATTACH, REATTACH, before the name. */
struct letter_attach {
	rte_le64_t timeout_us;
	rte_le64_t id; /* The queue's, for REATTACH. */
	uint8_t proof[PROOF_SIZE];
} WIRE;

enum letter_event {
	EVENT_NOT_EMPTY,
	EVENT_NOT_FULL,
	EVENTS,
};

/* SUBSCRIBE, FINISH. */
struct letter_subscribe {
	uint8_t event;
	uint8_t subscription;
} WIRE;

/* A claim, a queue's id, a place in the list of queues, or a count of bytes. */
struct letter_number {
	rte_le64_t value;
} WIRE;

/* From an owner. */

enum letter_tell {
	TELL_ANSWER = 1,
	TELL_PROGRESS,
	TELL_EVENT, /* Its flags are an enum letter_event. */
};

#define TELL_REDELIVERED (1u << 0)
#define TELL_DUPLICATE	 (1u << 1)

struct letter_answer {
	struct letter_record record;
	rte_le16_t subject; /* A slot, or for an event a handle. */
	rte_le16_t result;
} WIRE;

#define CLAIM_BITS 48

/* To DEQUEUE and PEEK. Then the context, and the bytes of a small entry that was claimed. */
struct letter_entry {
	rte_le64_t claim;
	rte_le64_t length;
	rte_le64_t enqueued_ns;
	rte_le16_t context_length;
} WIRE;

/* To LIST, cut short after the last name. */
struct letter_page {
	struct letter_number next; /* Where to go on from, or 0. */
	char names[8192];	   /* Each ends in NUL. */
} WIRE;

/* To QUERY. */
struct letter_info {
	uint8_t mode;
	uint8_t policy;
	uint8_t has_token;
	rte_le32_t handles;
	/* The 64-bit fields of struct wharf_queue_info, in order. */
	rte_le64_t counts[17];
} WIRE;

/* Reading what a peer wrote. */

struct reader {
	const uint8_t *at;
	const uint8_t *end;
};

static inline size_t
wf_reader_left(const struct reader *reader)
{
	return (size_t)(reader->end - reader->at);
}

/* NULL if there are not so many. */
static inline const void *
wf_reader_take(struct reader *reader, size_t size)
{
	if (size > wf_reader_left(reader))
		return NULL;
	reader->at += size;
	return reader->at - size;
}

/* The next record's header, of `size` bytes, with the rest in `body`. NULL if it is malformed. */
static inline const void *
wf_reader_record(struct reader *letter, size_t size, struct reader *body)
{
	const struct letter_record *record = wf_reader_take(letter, size);

	if (record == NULL || le16(record->size) < size)
		return NULL;
	body->at = letter->at;
	if (wf_reader_take(letter, le16(record->size) - size) == NULL)
		return NULL;
	body->end = letter->at;
	return record;
}

#endif
