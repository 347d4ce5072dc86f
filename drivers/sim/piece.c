/*
 * A move crosses the network in pieces, each of which is checked, carried out and answered with no
 * loop running. A piece holds its bytes, so it can land after its sender has closed the rail.
 */
#include "base/random.h"
#include "rail.h"

#include <wharf/region.h>

#define PIECES_IN_FLIGHT 32
/* On top of the network's delay. It is about 100 Gb/s. */
#define LATENCY_NS    MICROSECOND
#define BYTES_PER_NS  12
#define LINGER_CHANCE 0.7
#define STALL_NS      (SIM_RAIL_TIMEOUT_NS / 8)

/* It is the bytes of a parcel, which turns round at the lender to be the answer. */
struct piece {
	uint64_t borrower;
	uint64_t lender;
	uint64_t number;
	struct move move; /* Its own part of one. The local side means nothing. */
	enum wharf_status status;
	bool is_answer;
	bool reads_late; /* So it sees the writes that were posted after it. */
	uint8_t bytes[];
};

static struct piece *
piece_of(const struct parcel *parcel)
{
	return parcel->mbuf.buf_addr;
}

static bool
strikes(struct sim_network *network, double chance)
{
	return wf_random_chance(&network->fault_chance, chance);
}

static struct sim_rail *
find_rail(const struct sim_network *network, uint64_t id)
{
	struct table_link *link = wf_table_find(&network->rails, id);

	return link == NULL ? NULL : container_of(link, struct sim_rail, in_network);
}

void
wf_rail_set_news(struct sim_rail *rail, bool has_news)
{
	int change = has_news - rail->has_news;

	rail->has_news = has_news;
	rail->queue->rails_with_news += change;
	rail->queue->network->rails_with_news += change;
}

static void
fail(struct sim_rail *borrower, enum wharf_status status)
{
	borrower->status = status;
	borrower->queue->network->stats.rails_failed++;
	borrower->queue->network->stats.rails_broken += status == WHARF_STATUS_ABORTED;
	wf_rail_set_news(borrower, true);
}

/* The piece, or its answer, is lost, and the borrower's device gives up on it in the end. */
static void
lose(struct sim_network *network, struct parcel *parcel)
{
	piece_of(parcel)->is_answer = true;
	piece_of(parcel)->status = WHARF_STATUS_TIMEOUT;
	parcel->due_ns += SIM_RAIL_TIMEOUT_NS;
	wf_wire_fly(network, parcel);
}

/* It leaves at `due_ns`. */
static void
launch(struct sim_rail *from, struct parcel *parcel)
{
	struct sim_network *network = from->queue->network;
	const struct sim_faults *faults = &network->faults;
	uint64_t spread_ns = strikes(network, faults->rail_stall) ? STALL_NS : faults->jitter_ns;

	parcel->from = from->queue->queue.address;
	parcel->to = from->other;
	if (wf_sim_is_cut(network, &parcel->from, &parcel->to)) {
		lose(network, parcel);
		return;
	}
	parcel->due_ns += LATENCY_NS + faults->delay_ns;
	if (spread_ns != 0)
		parcel->due_ns += wf_random(&network->fault_chance) % spread_ns;
	parcel->due_ns = RTE_MAX(parcel->due_ns, from->last_due_ns) +
			 piece_of(parcel)->move.length / BYTES_PER_NS;
	from->last_due_ns = parcel->due_ns;
	wf_wire_fly(network, parcel);
}

static void
step(struct cursor *cursor, const struct move *move, uint32_t length)
{
	cursor->piece++;
	cursor->offset += length;
	if (cursor->offset == move->length) {
		cursor->move++;
		cursor->offset = 0;
	}
}

/* False if there is no memory. */
static bool
send_piece(struct sim_rail *rail, uint64_t now_ns)
{
	const struct move *move = &move_at(rail, rail->sent.move)->move;
	uint32_t length =
		RTE_MIN(move->length - rail->sent.offset, rail->queue->queue.max_datagram);
	struct parcel *parcel = wf_parcel_create(offsetof(struct piece, bytes) + length);
	struct piece head = {.borrower = rail->in_network.key,
			     .lender = rail->other_id,
			     .number = rail->sent.piece,
			     .move = *move};

	if (parcel == NULL)
		return false;
	head.move.length = length;
	head.move.remote.address += rail->sent.offset;
	head.reads_late = move->op == MOVE_READ && strikes(rail->queue->network, 0.5);
	memcpy(piece_of(parcel), &head, offsetof(struct piece, bytes));
	if (move->op == MOVE_WRITE)
		memcpy(piece_of(parcel)->bytes, (char *)move->local + rail->sent.offset, length);
	step(&rail->sent, move, length);
	parcel->is_piece = true;
	parcel->due_ns = now_ns;
	launch(rail, parcel);
	return true;
}

void
wf_rail_send(struct sim_rail *rail, uint64_t now_ns)
{
	while (rail->status == WHARF_STATUS_OK && rail->sent.move < rail->posted &&
	       rail->sent.piece - rail->done.piece < PIECES_IN_FLIGHT) {
		if (!send_piece(rail, now_ns))
			fail(rail, WHARF_STATUS_ABORTED);
	}
}

/* The memory that a piece names, or NULL if no window of this rail opens it. */
static void *
reach(const struct sim_rail *lender, const struct move *move)
{
	static const uint32_t rights[] = {[MOVE_READ] = WHARF_ACCESS_READ,
					  [MOVE_WRITE] = WHARF_ACCESS_WRITE,
					  [MOVE_ADD] = WHARF_ACCESS_ATOMIC,
					  [MOVE_COMPARE_SWAP] = WHARF_ACCESS_ATOMIC};
	struct table_link *link = wf_table_find(&lender->windows, move->remote.key);
	const struct sim_window *window;
	uint64_t offset;

	if (link == NULL)
		return NULL;
	window = container_of(link, struct sim_window, in_rail);
	offset = move->remote.address - window->window.address;
	if (!(window->rights & rights[move->op]) || offset > window->length ||
	    move->length > window->length - offset ||
	    (move->op >= MOVE_ADD && move->remote.address % sizeof(uint64_t) != 0))
		return NULL;
	return window->base + offset;
}

static void
carry_out(struct sim_rail *lender, struct piece *piece)
{
	const struct move *move = &piece->move;
	void *memory = reach(lender, move);
	uint64_t old = move->compare;

	if (memory == NULL) {
		lender->status = piece->status = WHARF_STATUS_REMOTE_ACCESS;
		lender->queue->network->stats.pieces_refused++;
	} else if (move->op == MOVE_WRITE) {
		memcpy(memory, piece->bytes, move->length);
	} else if (move->op == MOVE_READ) {
		memcpy(piece->bytes, memory, move->length);
	} else {
		if (move->op == MOVE_ADD)
			old = __atomic_fetch_add((uint64_t *)memory, move->operand,
						 __ATOMIC_SEQ_CST);
		else
			__atomic_compare_exchange_n((uint64_t *)memory, &old, move->operand, false,
						    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
		memcpy(piece->bytes, &old, sizeof(old));
	}
}

static void
reach_lender(struct sim_network *network, struct parcel *parcel)
{
	struct piece *piece = piece_of(parcel);
	struct sim_rail *lender = find_rail(network, piece->lender);
	bool is_orphan = find_rail(network, piece->borrower) == NULL;

	/* As with a queue pair, the route names a host and the card names the rest. */
	if (lender == NULL || lender->status != WHARF_STATUS_OK ||
	    lender->other_id != piece->borrower || lender->next_piece != piece->number ||
	    !same_ip(&lender->queue->queue.address, &parcel->to) ||
	    !same_ip(&lender->other, &parcel->from)) {
		lose(network, parcel);
		return;
	}
	/* As one may that is in a switch's queue, it stays until later datagrams have passed. */
	if (is_orphan && network->faults.rail_stall > 0 && strikes(network, LINGER_CHANCE)) {
		parcel->due_ns += LATENCY_NS + network->faults.delay_ns;
		wf_wire_fly(network, parcel);
		return;
	}
	lender->next_piece++;
	carry_out(lender, piece);
	if (piece->move.op != MOVE_READ && piece->status == WHARF_STATUS_OK) {
		lender->queue->link->nic_stats.landings++;
		network->stats.pieces_orphaned += is_orphan;
	}
	piece->is_answer = true;
	launch(lender, parcel);
}

static void
reach_borrower(struct sim_rail *rail, struct piece *piece, uint64_t now_ns)
{
	const struct move *move = &move_at(rail, rail->done.move)->move;
	struct sim_network *network = rail->queue->network;
	struct sim_rail *lender = find_rail(network, piece->lender);

	if (piece->status == WHARF_STATUS_OK && piece->reads_late && lender != NULL)
		carry_out(lender, piece);
	if (strikes(network, network->faults.rail_break))
		piece->status = WHARF_STATUS_ABORTED;
	if (piece->status != WHARF_STATUS_OK) {
		fail(rail, piece->status);
		return;
	}
	if (move->op != MOVE_WRITE) {
		memcpy((char *)move->local + rail->done.offset, piece->bytes, piece->move.length);
		rail->queue->link->nic_stats.landings++;
	}
	step(&rail->done, move, piece->move.length);
	wf_rail_set_news(rail, rail->done.move > rail->collected);
	wf_rail_send(rail, now_ns);
}

void
wf_piece_arrive(struct sim_network *network, struct parcel *parcel)
{
	struct piece *piece = piece_of(parcel);
	struct sim_rail *borrower;

	network->stats.pieces++;
	if (!piece->is_answer) {
		reach_lender(network, parcel);
		return;
	}
	borrower = find_rail(network, piece->borrower);
	/* After an answer that was lost, only its timeout counts. */
	if (borrower != NULL && borrower->status == WHARF_STATUS_OK &&
	    (piece->number == borrower->done.piece || piece->status == WHARF_STATUS_TIMEOUT))
		reach_borrower(borrower, piece, parcel->due_ns);
	wf_parcel_free(parcel);
}
