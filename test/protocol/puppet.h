/*
 * A scripted peer of lab.near, which says only what a test makes it say. Its frames are
 * laid out here from docs/protocol.md, and not by the library's structs.
 */
#ifndef TEST_PUPPET_H
#define TEST_PUPPET_H

#include "lab.h"

#define FIRST	     WIRE_FIRST_NUMBER
#define FIRST_CREDIT (FIRST + WIRE_BASE_CREDIT)

#define FIELDS_MAX 20
#define FRAMES_MAX 7

/* A frame, or a handshake's parameter. A list of them ends at one that is not `present`. */
struct frame {
	bool present;
	uint8_t type;
	uint8_t code;
	uint16_t payload; /* So much of the story follows the fields. */
	uint16_t cut;	  /* Bytes taken off its end. Its length says so. */
	int32_t lie;	  /* Added to its length, and not to its bytes. */
	struct field {
		uint8_t size;
		uint64_t value;
	} fields[FIELDS_MAX];
};

/* clang-format off */
#define U8(value) {1, value}
#define U16(value) {2, value}
#define U32(value) {4, value}
#define U64(value) {8, value}

#define FRAME(type_, code_, payload_, ...) \
	{.present = true, .type = (type_), .code = (code_), .payload = (payload_), \
	 .fields = {__VA_ARGS__}}
#define BARE(type, payload) FRAME(type, 0, payload, {0, 0})
/* clang-format on */

#define FRAMES(...) ((struct frame[FRAMES_MAX + 1]){__VA_ARGS__})

#define ACK_WITH(code, largest, count, waited_us, marked)                                          \
	FRAME(FRAME_ACK, code, 0, U32(largest), U32(0), U16(waited_us), U16(marked), U16(count),   \
	      U16(0))

#define PING			     BARE(FRAME_PING, 4)
#define ACK(largest, count)	     ACK_WITH(0, largest, count, 0, 0)
#define BETWEEN(source, destination) FRAME(FRAME_FLOW, 0, 0, U32(source), U32(destination))
#define FLOW			     BETWEEN(0, 0)
#define REQUEST(op, number, options, payload, ...)                                                 \
	FRAME(FRAME_REQUEST, op, payload, U32(number), U16(1), U16(options), __VA_ARGS__)
#define MORE(number, offset, payload) FRAME(FRAME_MORE, 0, payload, U32(number), U64(offset))
#define OUTCOME(result, first, count)                                                              \
	FRAME(FRAME_OUTCOME, result, 0, U64(first), U32(count), U32((first) + (count) + 4))
#define DONE(first, count)   FRAME(FRAME_DONE, count, 0, U32(first), U32((first) + (count) + 4))
#define PULL(number, length) FRAME(FRAME_PULL, 0, 0, U64(number), U64(length))
#define DATA(subject, number, offset, payload)                                                     \
	FRAME(FRAME_DATA, subject, payload, U64(number), U64(offset))
#define RELEASE(subject, number) FRAME(FRAME_RELEASE, subject, 0, U64(number))
#define RECALL(granted)		 FRAME(FRAME_RECALL, 0, 0, U32(granted))
#define RETURN(returned)	 FRAME(FRAME_RETURN, 0, 0, U32(returned))
#define DATAGRAM(options, payload, ...)                                                            \
	FRAME(FRAME_DATAGRAM, WIRE_OP_SEND, payload, U32(FIRST), U16(1), U16(options), __VA_ARGS__)
#define HANG_UP(was_connected, name) FRAME(FRAME_HANG_UP, was_connected, 0, U64(name))
#define RAIL(step, serial, purpose)                                                                \
	FRAME(FRAME_RAIL, step, 0, U32(serial), U8(purpose), U64(0), U64(0))
#define WINDOW(rail, key, address) U32(rail), U32(key), U64(address)
#define LOAN(subject, number, offset, length, ...)                                                 \
	FRAME(FRAME_LOAN, subject, 0, U64(number), U64(offset), U32(length), __VA_ARGS__)
#define REPAY(code, number, offset) FRAME(FRAME_REPAY, code, 0, U64(number), U64(offset))
#define LEASE(rights, slot, version, ...)                                                          \
	FRAME(FRAME_LEASE, rights, 0, U32(slot), U32(version), __VA_ARGS__)

#define PLACE(offset)	      U64(lab.near.region.key), U64(lab.near.region.token), U64(offset)
#define RANGE(offset, length) PLACE(offset), U64(length)

#define MESSAGE(number, payload) REQUEST(WIRE_OP_SEND, number, 0, payload)
#define LONG_MESSAGE(number, length, payload)                                                      \
	REQUEST(WIRE_OP_SEND, number, REQUEST_LENGTH, payload, U64(length))
#define OFFER(number, length)                                                                      \
	REQUEST(WIRE_OP_SEND, number, REQUEST_LENGTH | REQUEST_OFFER, 0, U64(length))
#define WRITE(number, offset, payload)                                                             \
	REQUEST(WIRE_OP_WRITE, number, REQUEST_PLACE, payload, PLACE(offset))
#define ACCESS(op, number, offset, length, payload)                                                \
	REQUEST(op, number, REQUEST_LENGTH | REQUEST_PLACE, payload, U64(length), PLACE(offset))
#define LISTED(op, number, length, count, payload, ...)                                            \
	REQUEST(op, number, REQUEST_LENGTH | REQUEST_RANGES, payload, U64(length), U32(count),     \
		__VA_ARGS__)
#define WRITE_WITH(options, number, offset, payload, ...)                                          \
	REQUEST(WIRE_OP_WRITE, number, REQUEST_PLACE | (options), payload, PLACE(offset),          \
		__VA_ARGS__)
#define ATOMIC(number, offset, length, op, type, arrays, fetch, payload, ...)                      \
	REQUEST(WIRE_OP_ATOMIC, number, REQUEST_LENGTH | REQUEST_PLACE | REQUEST_ATOMIC, payload,  \
		U64(length), PLACE(offset), U8(op), U8(type), U8(arrays), U8(fetch), __VA_ARGS__)
/* Adds 1 to a byte, so that the byte tells how often it was carried out. */
#define COUNT(number, offset)                                                                      \
	ATOMIC(number, offset, 1, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT8, 1, 0, 0, U8(1))
#define NOP(number)	REQUEST(WIRE_OP_NOP, number, 0, 0)
#define RESOLVE(number) REQUEST(WIRE_OP_RESOLVE, number, 0, 0)
/* TOKEN, or a step of a connection. */
#define STEP(op, number, word, payload) REQUEST(op, number, REQUEST_TAG, payload, U64(word))

/* The same request, with a `follows` other than 1. */
#define FOLLOWS(follows, ...) frame_following(follows, (struct frame)__VA_ARGS__)

/* An IPv4 address, mapped. */
#define MEMBER(a, b, c, d, port, endpoint)                                                         \
	U64(0), U32(0xffff0000), U32((a) | (b) << 8 | (c) << 16 | (uint32_t)(d) << 24), U16(port), \
		U32(endpoint)
#define MEMBER_SIZE  22
#define MEMBERS_SIZE (4 + 64 * MEMBER_SIZE)

#define LIMITS(datagram, window, delay_ns)                                                         \
	FRAME(PARAMETER_LIMITS, 0, 0, U32(datagram), U32(window), U32(delay_ns))
#define USUAL_LIMITS LIMITS(1472, 64, 10000)

/* Sends one packet, and gives the loop time to answer. */
#define SAY(...) puppet_say(FRAMES(__VA_ARGS__))
/* The log must have these frames, byte for byte, next to each other in one packet. */
#define HEARD(...) CHECK(puppet_heard(FRAMES(__VA_ARGS__)) > 0, "those bytes were not sent")
/* The last result in the log for a request must be this one. */
#define ANSWERED(number, result) puppet_check_result(HERE, number, result)

/* For puppet_result(). */
#define NO_RESULT (-1)

/* A test may change any of these between packets. */
struct puppet {
	struct wharf_address address;
	uint64_t identity;
	uint32_t id;
	uint32_t remote_id;
	uint32_t next_packet;
	bool marked;
	uint8_t flags;
	uint8_t key;
	uint16_t version_least;
	uint16_t version_most;
	uint8_t traffic_class;
	uint8_t protection;
	uint64_t features;
	struct wire_cookie cookie;
	struct frame parameters[FRAMES_MAX + 1];
};

extern struct puppet puppet;

/* Opens the lab, with a puppet that has said nothing, and aims lab.near at it. */
void puppet_set_up(void);
/* The same, with a channel open. */
void puppet_set_up_connected(void);

/* These make a packet with no checksum. */
void puppet_draft_greeting(struct sim_datagram *packet, enum packet_type type);
void puppet_draft(struct sim_datagram *packet, const struct frame *frames);
void puppet_draft_word(struct sim_datagram *packet, enum packet_type type, uint32_t number,
		       uint64_t word);
/* Adds the checksum, sends it, and gives the loop time to answer. */
void puppet_send(struct sim_datagram *packet);

/* Empties the log and sends a greeting. Returns the answer's type, or 0, and heeds the answer. */
uint8_t puppet_greet(enum packet_type type);
void puppet_connect(void);
void puppet_say(const struct frame *frames);
/* Any packet from CLOSE on. */
void puppet_word(enum packet_type type, uint32_t number, uint64_t word);
void puppet_end(enum packet_type type);
/* Answers the HELLO that is in the log, and its CONFIRM. The log keeps what follows them. */
void puppet_accept(void);
/* Acknowledges the newest packet in the log, and all before it. */
void puppet_acknowledge(void);
/* Waits for a probe, empties the log, and acknowledges the probe alone. */
void puppet_lose_all(void);

static inline struct frame
frame_following(uint16_t follows, struct frame request)
{
	request.fields[1].value = follows;
	return request;
}

static inline const struct wire_header *
header_of(const struct sim_datagram *packet)
{
	return (const void *)packet->bytes;
}

/* The body of a packet from CLOSE on. */
static inline uint64_t
word_of(const struct sim_datagram *packet)
{
	return le64(((const struct wire_word *)(header_of(packet) + 1))->word);
}

/* The frame of that type that follows `after`, or the first if that is NULL. */
const void *frame_in(const struct sim_datagram *packet, uint8_t type, const void *after);
/* From the log: the last result that an OUTCOME or a DONE gave for the request. */
int puppet_result(uint64_t number);
void puppet_check_result(const char *where, uint64_t number, int result);
/* How many packets in the log have these frames. */
unsigned int puppet_heard(const struct frame *frames);
/* Whether the answer to a PING shows that the packet before it is held. */
bool puppet_was_acknowledged(void);

#endif
