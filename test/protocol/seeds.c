#include "seeds.h"

#include "base/random.h"
#include "core/flow/outbound.h"

uint64_t dice;
struct wharf_remote revocable;

/* The loop's own account of a flow, from which frames get numbers that reach live requests. */
struct view {
	const struct flow *flow;
	enum role role;
	uint64_t next;	  /* The puppet's request whose turn it is. */
	uint64_t its_end; /* Past the loop's newest request. */
	uint64_t name;	  /* Of the connection. */
};

uint64_t
below(uint64_t limit)
{
	return wf_random(&dice) % limit;
}

uint16_t
any_size(void)
{
	static const uint16_t sizes[] = {0, 1, 32, 64, 64, PAYLOAD_MAX};

	return sizes[below(RTE_DIM(sizes))];
}

/* Mostly one that is in the window, or else one that was lately. */
static uint64_t
any_of_its(const struct view *view)
{
	uint64_t number = view->its_end - 1 - below(SLOTS);

	if (view->flow == NULL || below(4) == 0)
		return number;
	while (number > view->flow->out.base && wf_outbound_find(view->flow, number) == NULL)
		number--;
	return RTE_MAX(number, view->flow->out.base);
}

/* Perhaps adds an option. Its field, if it has one, must be the next on the wire. */
#define PERHAPS(frame, option, ...)                                                                \
	perhaps(frame, option, (const struct field[FIELDS_MAX]){__VA_ARGS__})

static void
append(struct frame *frame, const struct field *fields)
{
	struct field *next = frame->fields;

	while (next->size > 0)
		next++;
	while (fields->size > 0)
		*next++ = *fields++;
}

static bool
perhaps(struct frame *frame, uint16_t option, const struct field *fields)
{
	if (below(4) != 0)
		return false;
	frame->fields[2].value |= option;
	append(frame, fields);
	return true;
}

static struct frame
any_message(uint64_t number)
{
	const uint16_t size = any_size();
	const struct frame forms[] = {MESSAGE(number, size),
				      LONG_MESSAGE(number, size, below(2) * size / 2),
				      OFFER(number, size)};
	struct frame frame = forms[below(RTE_DIM(forms))];

	if (below(2) == 0)
		return frame;
	if (!PERHAPS(&frame, REQUEST_PLACE, U64(revocable.key), U64(revocable.token), U64(0))) {
		frame.fields[2].value |= REQUEST_TAG;
		append(&frame, (const struct field[2]){U64(below(TAGS))});
	}
	PERHAPS(&frame, REQUEST_IMMEDIATE | REQUEST_SOLICITED, U64(number));
	PERHAPS(&frame, REQUEST_ORDERED, {0, 0});
	return frame;
}

static struct frame
any_access(uint64_t number)
{
	const enum wire_op op = WIRE_OP_WRITE + (below(3) == 0);
	const uint16_t size = any_size();
	const uint16_t written = op == WIRE_OP_WRITE ? below(2) * size : 0;
	const uint64_t offset = below(2) * (REGION_BYTES - size);
	const uint32_t count = below(2) * (1 + below(2));
	const struct frame forms[] = {WRITE(number, offset, size),
				      ACCESS(op, number, offset, size, written / 2),
				      LISTED(op, number, size, count, written)};
	struct frame frame = forms[count > 0 ? 2 : below(2)];

	if (frame.code == WIRE_OP_WRITE &&
	    !PERHAPS(&frame, REQUEST_IMMEDIATE | below(2) * REQUEST_ORDERED, U64(number)))
		PERHAPS(&frame, REQUEST_NOTIFY | below(2) * REQUEST_ADD, PLACE(REGION_BYTES - 8),
			U64(1));
	if (count < 2)
		PERHAPS(&frame, REQUEST_STRIDE, U64(16), U64(16 + below(2)));
	if (count == 2)
		append(&frame, (const struct field[5]){RANGE(0, size / 2)});
	if (count > 0)
		append(&frame, (const struct field[5]){
				       RANGE(offset + size / 2, size - size / 2 * (count - 1))});
	return frame;
}

static struct frame
any_atomic(uint64_t number)
{
	const uint8_t op = 1 + below(WHARF_ATOMIC_MASKED_SWAP);
	const uint8_t type = 1 + below(WHARF_TYPE_DOUBLE_COMPLEX);
	const uint8_t arrays = (op != WHARF_ATOMIC_READ) + (op >= WHARF_ATOMIC_COMPARE_SWAP);
	const uint16_t size = 8 << below(4);
	const uint64_t offset = below(2) * (REGION_BYTES - size);
	const bool whole = below(4) != 0;

	return (struct frame)ATOMIC(number, offset, size, op, type, arrays, below(2),
				    whole * arrays * size);
}

/* Mostly the one that the role is waiting for. */
static struct frame
any_control(const struct view *view, uint64_t number)
{
	static const uint8_t awaited[ROLES] = {
		[PLAIN] = WIRE_OP_NOP,	   [LISTENER] = WIRE_OP_CALL, [ACCEPTOR] = WIRE_OP_READY,
		[CALLER] = WIRE_OP_ACCEPT, [GROUP] = WIRE_OP_RESOLVE, [UNRELIABLE] = WIRE_OP_TOKEN,
		[SHARER] = WIRE_OP_TOKEN,  [RESOLVER] = WIRE_OP_NOP};
	const uint8_t op = below(4) != 0 ? awaited[view->role] :
					   WIRE_OP_NOP + below(WIRE_OP_END - WIRE_OP_NOP);
	const bool has_data = op >= WIRE_OP_CALL && op <= WIRE_OP_REJECT;

	if (op < WIRE_OP_TOKEN)
		return (struct frame)REQUEST(op, number, 0, 0);
	return (struct frame)STEP(op, number, op == WIRE_OP_TOKEN ? TOKEN : view->name,
				  has_data * any_size());
}

static struct frame
any_request(const struct view *view, uint64_t number)
{
	const uint64_t choice = below(8);
	struct frame frame = choice < 3 ? any_message(number) :
			     choice < 6 ? any_access(number) :
			     choice < 7 ? any_atomic(number) :
					  any_control(view, number);

	return frame_following(below(3) == 0 ? below(4) : 1, frame);
}

/* A piece of the answer to one of the loop's reads, atomics or resolves. */
static struct frame
any_answer(const struct view *view)
{
	const uint64_t its = any_of_its(view);
	const struct request *request =
		view->flow == NULL ? NULL : wf_outbound_find(view->flow, its);
	const uint16_t begun = 4 + MEMBER_SIZE;
	uint64_t length;
	uint64_t offset;

	if (request == NULL || !wf_work_fetches(&request->work))
		return (struct frame)OUTCOME(below(4) == 0 ? below(RESULT_END + 1) : RESULT_OK, its,
					     1);
	length = request->work.buffer.length;
	if (request->work.op == WHARF_OP_RESOLVE)
		return below(2) == 0 ?
			       (struct frame)DATA(SUBJECT_MEMORY, its, begun, length - begun) :
			       (struct frame)FRAME(FRAME_DATA, 0, 0, U64(its), U64(0),
						   U32(below(3)), MEMBER(198, 18, 0, 9, 9, 2));
	offset = below(2) * (length / 2);
	length = RTE_MIN(offset > 0 || below(2) == 0 ? length - offset : length / 2,
			 (uint64_t)PAYLOAD_MAX);
	return (struct frame)DATA(SUBJECT_MEMORY, its, offset, length);
}

/* What the request that is in its turn lacks, or else what the oldest pull does. */
static struct frame
any_rest(const struct view *view)
{
	const struct inbound *in = view->flow == NULL ? NULL : &view->flow->in;
	const struct request *pull;

	if (in != NULL && in->arrival != NULL) {
		const uint64_t got = wf_ranges_prefix(&in->arrival->got);

		return (struct frame)MORE(
			view->next, got, RTE_MIN(in->arrival->stream - got, (uint64_t)PAYLOAD_MAX));
	}
	if (in == NULL || wf_list_empty(&in->open))
		return any_answer(view);
	pull = LIST_FRONT(&in->open, struct request, link);
	return (struct frame)DATA(
		SUBJECT_MESSAGE, pull->number, 0,
		RTE_MIN(pull->work.buffer.length, pull->envelope.length % (PAYLOAD_MAX + 1)));
}

static struct frame
flow_to(enum role role)
{
	return (struct frame)BETWEEN(puppet_endpoint(role), role);
}

static struct frame
any_frame(const struct view *view, uint64_t packet)
{
	const uint64_t its = any_of_its(view);
	const uint64_t ours = view->next + below(3) / 2 + below(8) / 7;
	const uint64_t recent = view->next + 1 - below(5);
	const uint64_t offset = below(2) * 32 * below(4);
	const uint16_t size = any_size();
	const uint8_t bit = below(2);

	switch (below(16)) {
	case 0:
		return (struct frame)ACK_WITH(bit * below(256), packet, 1 + offset, size,
					      bit * below(UINT16_MAX));
	case 1:
	case 2:
		return bit ? (struct frame)MORE(ours, offset, size) : any_rest(view);
	case 3:
		return (struct frame)OUTCOME(bit, its, 1 + size % 3);
	case 4:
		return (struct frame)PULL(its, size);
	case 5:
		return below(4) == 0 ? (struct frame)DATA(SUBJECT_MEMORY, its, offset, size) :
				       any_answer(view);
	case 6:
		return (struct frame)DATA(SUBJECT_MESSAGE, recent, offset, size);
	case 7:
		return (struct frame)RELEASE(bit, recent);
	case 8:
		return bit ? (struct frame)RECALL(its + size) : (struct frame)RETURN(size);
	case 9:
		return bit ? (struct frame)PING : flow_to(view->role);
	case 10:
		return below(8) == 0 ?
			       (struct frame)HANG_UP(bit, view->name) :
			       (struct frame)DATAGRAM(bit * REQUEST_IMMEDIATE, size, U64(its));
	default:
		return any_request(view, ours);
	}
}

static uint64_t
mutated(uint64_t value)
{
	switch (below(5)) {
	case 0:
		return value + below(9) - 4;
	case 1:
		return value ^ UINT64_C(1) << below(64);
	case 2:
		return -below(PAYLOAD_MAX);
	case 3:
		return (UINT64_C(1) << below(64)) - 1;
	default:
		return below(REGION_BYTES + 2);
	}
}

static void
mutate(struct frame *frame)
{
	unsigned int count = 1;
	struct field *field;

	while (frame->fields[count].size > 0)
		count++;
	field = &frame->fields[below(count)];
	switch (below(12)) {
	case 0:
		frame->type = FRAME_PING - 1 + below(FRAME_TYPE_END - FRAME_PING + 2);
		break;
	case 1:
		frame->code = mutated(frame->code);
		break;
	case 2:
		frame->payload = below(PAYLOAD_MAX);
		break;
	case 3:
		frame->cut = below(5);
		break;
	case 4:
		frame->lie = (int16_t)mutated(0);
		break;
	default:
		field->value = mutated(field->value);
	}
}

static struct view
view_of(const struct circuit *circuit, enum role role)
{
	const struct wharf_endpoint *endpoint = wf_endpoint_find(lab.near.loop, role);
	const struct flow *flow = wf_flow_find(circuit, wf_flow_key(role, puppet_endpoint(role)));

	return (struct view){.flow = flow,
			     .role = role,
			     .next = flow == NULL ? FIRST : flow->in.next,
			     .its_end = flow == NULL ? FIRST : wf_window_started_end(&flow->out),
			     .name = endpoint == NULL || role == LISTENER ?
					     below(UINT64_MAX) :
					     endpoint->connection.name};
}

void
draft_packet(enum role role, struct sim_datagram *draft)
{
	const struct circuit *circuit = wf_circuit_find(lab.near.loop, &puppet.address, 0);
	const uint64_t packet = circuit->channel.next_packet - 1;
	const struct view view = view_of(circuit, role);
	struct frame frames[FRAMES_MAX + 1] = {ACK(packet, below(4) == 0 ? 1 : packet - FIRST + 1),
					       flow_to(role)};
	unsigned int count = 2;

	if (below(3) != 0) {
		for (unsigned int end = count + 1 + below(4); count < end; count++)
			frames[count] = any_frame(&view, packet);
	} else if (role == RESOLVER) {
		/* Most of a list fills a packet. */
		frames[count++] = any_answer(&view);
	} else if (below(3) == 0) {
		const uint64_t its = any_of_its(&view);

		/* As in a ping-pong. */
		frames[count++] = (struct frame)OUTCOME(RESULT_OK, its, 1);
		frames[count++] = (struct frame)MESSAGE(view.next, any_size());
	} else {
		frames[count++] = any_rest(&view);
		frames[count++] = any_control(&view, view.next);
		frames[count++] = any_answer(&view);
	}
	for (uint64_t left = below(3); left > 0; left--)
		mutate(&frames[below(count)]);
	puppet.flags = below(8);
	puppet.marked = below(16) == 0;
	if (below(50) == 0)
		puppet.next_packet += below(7) - 3;
	puppet_draft(draft, frames + (below(3) == 0));
}

void
throw_packet(enum role role)
{
	struct sim_datagram packet;

	draft_packet(role, &packet);
	puppet_send(&packet);
}

void
throw_word(void)
{
	static const uint8_t types[] = {PACKET_RETIRE, PACKET_RETIRE, PACKET_RETIRE,
					PACKET_RESET,  PACKET_CHECK,  PACKET_ECHO,
					PACKET_ECHO,   PACKET_ECHO,   PACKET_TOO_LARGE};
	const struct circuit *circuit = wf_circuit_find(lab.near.loop, &puppet.address, 0);
	const struct puppet honest = puppet;
	const uint8_t type = types[below(RTE_DIM(types))];
	struct sim_datagram packet;
	uint32_t number;
	uint64_t word;

	puppet.address.port += below(2);
	if (type == PACKET_ECHO && below(2) == 0)
		SAY(PING);
	number = (uint32_t)circuit->channel.next_packet;
	word = type == PACKET_ECHO ? circuit->path.nonce : puppet.identity;
	number = below(4) == 0 ? mutated(number) : number;
	word = below(4) == 0 ? mutated(word) : word;
	puppet.id ^= below(8) == 0;
	puppet.remote_id ^= below(8) == 0;
	puppet_draft_word(&packet, type, number, word);
	packet.length -= below(8) == 0 ? below(packet.length) : 0;
	puppet_send(&packet);
	puppet.address = honest.address;
	puppet.id = honest.id;
	puppet.remote_id = honest.remote_id;
}
