/* Seeds for the packet targets: each step is run as it is written, so the next can suit the loop.
 */
#include "packets.h"

#include "base/random.h"

#define TALKS		 48
#define PACKETS_PER_TALK 24

static struct script script;
static enum company company;

static void
add(struct step step)
{
	/* seeds.c and the steps share the dice. */
	const uint64_t saved = dice;

	if (script_add(&script, step))
		packets_step(&step);
	dice = saved;
}

#define ADD(kind_, a_, b_) add((struct step){.kind = (kind_), .a = (a_), .b = (b_)})

/* A forgery goes first, when it would do the most if it were believed. */
static void
add_packet(enum step_kind kind, uint8_t a, uint8_t *bytes, size_t length)
{
	struct step step = {kind, a, 0, length, bytes};

	speaker_mark(bytes, length);
	if (company == COMPANY_FORGING) {
		if (kind == STEP_OTHER)
			add((struct step){kind, a & ~SAY_SIGNED, 0, length, bytes});
		add(step);
		step.a |= SAY_GENUINE;
		step.b = kind == STEP_FRAMES ? UINT8_MAX : 0;
	}
	add(step);
}

static void
add_frames(uint8_t a, struct sim_datagram *packet)
{
	add_packet(STEP_FRAMES, a, packet->bytes + sizeof(struct wire_header),
		   packet->length - sizeof(struct wire_header));
}

static void
add_drafted(uint8_t a, const struct frame *frames)
{
	struct sim_datagram packet;

	puppet_draft(&packet, frames);
	add_frames(a, &packet);
}

static uint8_t
signing(void)
{
	return company != COMPANY_PLAIN ? SAY_SIGNED : 0;
}

static void
add_word(enum packet_type type, uint8_t a, uint32_t number, uint64_t word)
{
	struct WIRE {
		struct wire_header header;
		struct wire_signed_word body;
	} packet = {{.type = type, .number = le32(number)}, {.word = le64(word)}};

	add_packet(STEP_OTHER, a | signing(), (uint8_t *)&packet, sizeof(packet));
}

/* The far loop's own, made into any of the four. */
static void
add_greeting(enum packet_type type, uint8_t a, uint8_t traffic_class)
{
	struct sim_datagram packet = stage.hello;
	struct wire_header *header = (void *)packet.bytes;

	*header = (struct wire_header){.type = type, .sender = le32(7 + traffic_class)};
	((struct wire_handshake *)(header + 1))->traffic_class = traffic_class;
	add_packet(STEP_OTHER, a | signing(), packet.bytes,
		   packet.length - WIRE_CHECKSUM_SIZE - signing() * sizeof(struct wire_signature));
}

/* Mostly with one role, so that it goes deep. */
static void
talk(unsigned int number)
{
	static const enum role chiefs[] = {PLAIN,  ACCEPTOR, PLAIN,	 CALLER,
					   SHARER, PLAIN,    UNRELIABLE, RESOLVER};
	const enum role chief = chiefs[number % RTE_DIM(chiefs)];
	const unsigned int hungry_from = below(PACKETS_PER_TALK / 2);

	for (unsigned int i = 0; i < PACKETS_PER_TALK; i++) {
		const enum role role = below(4) != 0	 ? chief :
				       chief == ACCEPTOR ? LISTENER :
							   below(ROLES);
		struct sim_datagram packet;

		if (stage_circuit(0) == NULL)
			return;
		if (i % 4 == 0)
			ADD(STEP_BUSY, role | (i >= hungry_from ? BUSY_HUNGRY : 0), below(256));
		draft_packet(role, &packet);
		add_frames(puppet.flags | (puppet.marked ? SAY_MARKED : 0), &packet);
		if (below(PACKETS_PER_TALK) == 0)
			ADD(STEP_REFLECT + below(STEP_RAW - STEP_REFLECT), below(12), below(256));
	}
}

/* Packets in a row, which have a way of their own when they come in one burst. */
static void
stream(void)
{
	const uint16_t piece = 200;

	ADD(STEP_BUSY, PLAIN | BUSY_HUNGRY, 0);
	add_drafted(0, FRAMES(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 8 * piece, piece)));
	for (uint16_t i = 1; i < 8; i++)
		add_drafted(PACKET_MORE | (i < 7 ? SAY_IN_BURST : 0),
			    FRAMES(FLOW, MORE(FIRST, i * piece, piece)));
	add_drafted(0, FRAMES(FLOW, WRITE(FIRST + 1, 0, 8), WRITE(FIRST + 2, 8, 8),
			      MESSAGE(FIRST + 3, 8), MESSAGE(FIRST + 4, 8)));
	/* The loop refuses this, and must leave the region as it is. */
	add_drafted(0, FRAMES(FLOW, REQUEST(WIRE_OP_WRITE, FIRST + 5, REQUEST_PLACE, 8,
					    U64(stage.read_only.key), U64(stage.read_only.token),
					    U64(0))));
	ADD(STEP_RAW, 0, 0);
	add_packet(STEP_OTHER, 0, (uint8_t[]){PACKET_RAW_CHECKED, 1, 2, 3}, 4);
	ADD(STEP_RAW, 0, 0);
}

/* The same for the answer to a read. */
static void
stream_back(void)
{
	const uint16_t piece = 96;

	ADD(STEP_ASK, WHARF_OP_READ - WHARF_OP_SEND, piece);
	ADD(STEP_WAIT, 0, 0);
	for (uint16_t i = 0; i < 8; i++)
		add_drafted(PACKET_MORE | (i < 7 ? SAY_IN_BURST : 0),
			    FRAMES(FLOW, DATA(SUBJECT_MEMORY, FIRST, i * piece, piece)));
}

/* A forgery in the middle of a burst, where the packet before it has found the way. */
static void
stream_with_a_stranger(void)
{
	const uint16_t piece = 96;
	struct sim_datagram packet;

	add_drafted(0, FRAMES(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 16 * piece, piece)));
	for (uint16_t i = 1; i < 15; i++) {
		const uint8_t a = PACKET_MORE | SAY_IN_BURST | (i % 4 == 3 ? 0 : SAY_GENUINE);

		puppet_draft(&packet, FRAMES(FLOW, MORE(FIRST, i * piece, piece)));
		add((struct step){STEP_FRAMES, a, 0, packet.length - sizeof(struct wire_header),
				  packet.bytes + sizeof(struct wire_header)});
	}
}

/* Each reply has an express way in. */
static void
ping_pong(void)
{
	for (uint64_t number = FIRST; number < FIRST + 4; number++) {
		uint64_t packet;

		ADD(STEP_ASK, WHARF_OP_RECEIVE - WHARF_OP_SEND, 8);
		ADD(STEP_ASK, 0, 4);
		packet = stage_circuit(0)->channel.next_packet - 1;
		add_drafted(PACKET_PUSH, FRAMES(ACK(packet, packet - FIRST + 1), FLOW,
						DONE(number, 1), MESSAGE(number, 32)));
	}
}

/* Nobody vouches for these, so they must go on for a while. */
static void
be_refused(void)
{
	struct WIRE {
		struct wire_header header;
		struct wire_word body;
	} unsigned_refusal = {{.type = PACKET_REFUSE, .number = le32(REFUSAL_KEY)}, {0}};

	add_word(PACKET_CLOSE, 0, 0, lab.far.loop->transport.identity);
	ADD(STEP_ASK, 0, 1);
	add_word(PACKET_REFUSE, 0, REFUSAL_NEEDS_ENCRYPTED, 0);
	for (int i = 0; i < 2; i++) {
		add_packet(STEP_OTHER, 0, (uint8_t *)&unsigned_refusal, sizeof(unsigned_refusal));
		ADD(STEP_WAIT, 18, 0);
	}
}

static void
resolve(void)
{
	const uint16_t begun = 4 + MEMBER_SIZE;

	ADD(STEP_BUSY, RESOLVER, 0);
	ADD(STEP_WAIT, 0, 0);
	add_drafted(0, FRAMES(BETWEEN(puppet_endpoint(RESOLVER), RESOLVER),
			      FRAME(FRAME_DATA, 0, 0, U64(FIRST), U64(0), U32(1),
				    MEMBER(198, 18, 0, 9, 9, 2))));
	add_drafted(0, FRAMES(BETWEEN(puppet_endpoint(RESOLVER), RESOLVER),
			      DATA(SUBJECT_MEMORY, FIRST, begun, MEMBERS_SIZE - begun)));
}

static void
call_again(void)
{
	for (uint8_t traffic_class = 0; traffic_class < 2; traffic_class++) {
		add_greeting(PACKET_HELLO, 0, traffic_class);
		add_greeting(PACKET_CONFIRM, SAY_ANSWER, traffic_class);
		add_drafted(traffic_class * SAY_CLASS, FRAMES(FLOW, WRITE(FIRST, 0, 8)));
		ADD(STEP_REFLECT, 0, 1);
	}
}

static void
be_called(void)
{
	add_word(PACKET_CLOSE, 0, 0, lab.far.loop->transport.identity);
	ADD(STEP_BUSY, PLAIN, 0);
	ADD(STEP_WAIT, 0, 0);
	add_greeting(PACKET_CHALLENGE, SAY_ANSWER, 0);
	add_greeting(PACKET_ACCEPT, SAY_ANSWER, 0);
	add_drafted(0, FRAMES(FLOW, OUTCOME(RESULT_OK, FIRST, 1)));
}

static void
move_and_retire(void)
{
	add_drafted(SAY_MOVED, FRAMES(PING, BARE(FRAME_PADDING, 64)));
	add_word(PACKET_ECHO, SAY_MOVED, 0, stage_circuit(0)->path.nonce);
	add_word(PACKET_CHECK, 0, 0, 1);
	add_word(PACKET_RETIRE, SAY_NUMBERED, 0, lab.far.loop->transport.identity);
}

/* Each kind of word, to a channel that is open and then to one that is opening. */
static void
end_by(enum packet_type type)
{
	for (uint32_t round = 0; round < 2; round++) {
		ADD(STEP_BUSY, PLAIN | BUSY_HUNGRY, round);
		ADD(STEP_WAIT, 0, 0);
		add_word(type, 0, REFUSAL_KEY + round, lab.far.loop->transport.identity);
	}
	ADD(STEP_WAIT, UINT8_MAX, 0);
}

#define LENT_BYTES 2000
#define WHOLE_LOAN(subject, number, offset)                                                        \
	LOAN(subject, number, offset, LENT_BYTES - (offset), LENT(PURPOSE_LOANS, 0))
#define ASK(op, length) ADD(STEP_ASK, WHARF_OP_##op - WHARF_OP_SEND, (length) / 8)

static void
add_rail(uint8_t b)
{
	ADD(STEP_RAIL, SAY_GENUINE, b);
}

/* Long enough for a move, and its answer. */
static void
wait_a_little(void)
{
	ADD(STEP_WAIT, 7, 0);
}

static void
lend(void)
{
	add_rail(PURPOSE_LOANS);
	ASK(READ, LENT_BYTES);
	ASK(RECEIVE, LENT_BYTES);
	add_drafted(0, FRAMES(FLOW, WHOLE_LOAN(SUBJECT_WRITE, FIRST + 1, 64),
			      OFFER(FIRST, LENT_BYTES)));
	add_drafted(0, FRAMES(FLOW, ACCESS(WIRE_OP_WRITE, FIRST + 1, 0, LENT_BYTES, 64),
			      WHOLE_LOAN(SUBJECT_MEMORY, FIRST, 0),
			      WHOLE_LOAN(SUBJECT_MESSAGE, FIRST, 0)));
	wait_a_little();
	add_drafted(0,
		    FRAMES(FLOW,
			   LISTED(WIRE_OP_WRITE, FIRST + 2, LENT_BYTES, 1, 0, RANGE(8, LENT_BYTES)),
			   WHOLE_LOAN(SUBJECT_WRITE, FIRST + 2, 32)));
	add_drafted(0, FRAMES(FLOW, RELEASE(SUBJECT_MEMORY, FIRST + 2),
			      RAIL(RAIL_CLOSED, 1, PURPOSE_LOANS)));
}

static void
borrow(void)
{
	add_drafted(0, FRAMES(FLOW, ACCESS(WIRE_OP_READ, FIRST, 0, LENT_BYTES, 0)));
	add_rail(PURPOSE_LOANS | RAIL_BORROWS);
	ASK(WRITE, LENT_BYTES);
	add_drafted(0, FRAMES(FLOW, ACCESS(WIRE_OP_READ, FIRST + 1, 8, LENT_BYTES, 0)));
	ADD(STEP_REACH, 1, MOVE_READ);
	add_drafted(0, FRAMES(FLOW, REPAY(SUBJECT_WRITE, FIRST, 100),
			      REPAY(SUBJECT_MEMORY, FIRST + 1, 100)));
	add_drafted(0, FRAMES(FLOW, REPAY(SUBJECT_WRITE, FIRST, LENT_BYTES),
			      OUTCOME(RESULT_OK, FIRST, 1)));
	ADD(STEP_REACH, 1, MOVE_WRITE);
	add_drafted(0, FRAMES(FLOW, RAIL(RAIL_QUIT, 1, PURPOSE_LOANS),
			      REPAY(SUBJECT_MEMORY | REPAY_DECLINED, FIRST + 1, 100)));
}

/* Every request of busy.h's is for key 0. */
static void
give_lease(void)
{
	add_rail(PURPOSE_LEASES);
	add_drafted(0, FRAMES(FLOW, LEASE(ALL_RIGHTS, 0, 1, U64(0), U64(0), U64(0),
					  U64(REGION_BYTES), LENT(PURPOSE_LEASES, 0))));
	for (unsigned int length = 8; length < LENT_BYTES; length *= 6) {
		ASK(WRITE, length);
		ASK(READ, length);
		wait_a_little();
	}
	ASK(WRITE, LENT_BYTES);
	ADD(STEP_WAIT, 0, 0);
	ADD(STEP_REOPEN, PLAIN, 0);
	ADD(STEP_BUSY, PLAIN, 0);
	add_drafted(0, FRAMES(FLOW, RAIL(RAIL_CLOSED, 1, PURPOSE_LEASES)));
}

static void
take_lease(void)
{
	add_drafted(0, FRAMES(FLOW, WRITE(FIRST, 0, 8)));
	add_rail(PURPOSE_LEASES | RAIL_BORROWS);
	for (enum move_op op = MOVE_READ; op <= MOVE_COMPARE_SWAP; op++)
		ADD(STEP_REACH, UINT8_MAX, REACH_LEASE | op);
	add_drafted(0, FRAMES(FLOW, STEP(WIRE_OP_TOKEN, FIRST + 1, 1, 0),
			      REQUEST(WIRE_OP_READ, FIRST + 2, REQUEST_LENGTH | REQUEST_PLACE, 0,
				      U64(8), U64(stage.read_only.key), U64(stage.read_only.token),
				      U64(0))));
	ADD(STEP_REACH, 1, REACH_LEASE | MOVE_READ);
	ADD(STEP_REACH, 1, REACH_LEASE | MOVE_WRITE);
}

static void
sow_offload(input_taker *take)
{
	static void (*const scenes[])(void) = {lend, borrow, give_lease, take_lease};

	/* Each alone, and then with ordinary talk to meet what it leaves. */
	for (unsigned int i = 0; i < 2 * RTE_DIM(scenes); i++) {
		script_start(&script, STAGE_OFFLOADS | i % 2);
		packets_begin(company, STAGE_OFFLOADS | i % 2);
		puppet = (struct puppet){.address = lab.far.address};
		dice = i;
		scenes[i / 2]();
		if (i % 2 != 0)
			talk(0);
		packets_end();
		take(script.bytes, script.size);
	}
}

void
packets_sow(enum company chosen, input_taker *take)
{
	static void (*const scenes[])(void) = {stream,	   stream_back, stream_with_a_stranger,
					       ping_pong,  be_refused,	resolve,
					       call_again, be_called,	move_and_retire};
	const unsigned int acts = 2 * RTE_DIM(scenes);

	company = chosen;
	for (unsigned int i = 0; i < TALKS + acts + PACKET_TYPE_END - PACKET_CLOSE; i++) {
		/* Each of the settings now and then, but the small MTU, which few frames suit. */
		const uint8_t settings = i >= TALKS ? i % 2 : wf_mix(i) % STAGE_NARROW;

		script_start(&script, settings);
		packets_begin(company, settings);
		puppet = (struct puppet){.address = lab.far.address};
		dice = i;
		if (i < TALKS)
			talk(i);
		else if (i < TALKS + acts)
			scenes[(i - TALKS) / 2]();
		else
			end_by(PACKET_CLOSE + i - TALKS - acts);
		packets_end();
		take(script.bytes, script.size);
	}
	sow_offload(take);
}
