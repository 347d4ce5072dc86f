/*
 * The model of atomics and notifications. Each host has one set of cells, for all its pairs.
 *
 * An atomic on the ledger covers many elements, and changes only its own byte, from 0 to 1. So
 * memory shows when it lands, and what it fetches shows just which others came before it.
 * One on the baton swaps in its own number, so the values fetched must make a single chain.
 * A notification has a word to itself, which the model puts back once it has changed.
 */
#include "scenario.h"

#define LEDGER_BYTES WHARF_ATOMIC_BYTES_MAX
#define MAX_ENTRIES  1024
#define BATON_BYTES  16
#define NOTE_AT_REST UINT64_C(0x0123456789abcdef)

struct cells {
	struct shared {
		_Alignas(BATON_BYTES) uint8_t ledger[LEDGER_BYTES];
		uint32_t baton[BATON_BYTES / sizeof(uint32_t)];
		uint64_t notes[MAX_PAIRS][PAIR_WRITES + 1];
	} shared;
	uint8_t seen[LEDGER_BYTES];
	struct request *entries[LEDGER_BYTES];
	uint32_t entry_count;
	uint32_t baton_bytes;
	struct wharf_region *open, *read_only;
};

static struct cells *
cells_of(const struct request *request)
{
	return request->pair->target->node->host->cells;
}

void
cells_open(struct host *host)
{
	struct cells *cells = allocate(1, sizeof(*cells));
	struct shared *shared = &cells->shared;

	for (size_t pair = 0; pair < MAX_PAIRS; pair++)
		ARRAY_EACH(note, shared->notes[pair], PAIR_WRITES + 1)
			*note = NOTE_AT_REST;
	cells->baton_bytes = sizeof(uint32_t) << between(0, 2);
	host->has_direct_cells = chance(sim.plan.direct_chance);
	offload_register(host, (struct iovec){shared, sizeof(*shared)},
			 ALL_ACCESS | WHARF_ACCESS_ATOMIC, host->has_direct_cells, &cells->open);
	MUST(wharf_region_register(host->device, shared, sizeof(*shared), WHARF_ACCESS_READ, NULL,
				   &cells->read_only));
	host->cells = cells;
}

struct wharf_remote
cells_remote(const struct host *host, bool has_rights)
{
	return wharf_region_remote(has_rights ? host->cells->open : host->cells->read_only);
}

const struct wharf_region *
cells_region(const struct host *host)
{
	return host->cells->open;
}

uint64_t
note_offset(const struct request *write)
{
	return offsetof(struct shared, notes[write->pair - sim.pairs][write->tag]);
}

bool
is_in_ledger(const struct request *request)
{
	return request->atomic.op != WHARF_ATOMIC_SWAP &&
	       request->atomic.op != WHARF_ATOMIC_COMPARE_SWAP;
}

bool
atomic_has_room(const struct host *host)
{
	return host->cells->entry_count < MAX_ENTRIES;
}

struct atomic
atomic_draw(const struct host *host)
{
	static const enum wharf_atomic_op ops[] = {WHARF_ATOMIC_ADD, WHARF_ATOMIC_SUBTRACT,
						   WHARF_ATOMIC_XOR, WHARF_ATOMIC_MASKED_SWAP};
	struct cells *cells = host->cells;
	struct atomic atomic = {0};
	uint32_t size, own;

	if (chance(0.3)) {
		atomic.op = chance(0.5) ? WHARF_ATOMIC_SWAP : WHARF_ATOMIC_COMPARE_SWAP;
		atomic.length = atomic.element_bytes = cells->baton_bytes;
		atomic.expected = cells->shared.baton[0];
		return atomic;
	}
	atomic.op = *ONE_OF(ops, RTE_DIM(ops));
	atomic.element_bytes = size = chance(0.5) ? sizeof(uint64_t) : 1U << between(0, 4);
	/* The one that a device can do. */
	if (host->has_direct_cells && chance(0.6)) {
		atomic.op = WHARF_ATOMIC_ADD;
		atomic.element_bytes = size = sizeof(uint64_t);
	}
	atomic.entry = cells->entry_count++;
	own = atomic.entry / size;
	atomic.offset = own * size;
	atomic.length = size;
	if (chance(0.4)) {
		atomic.offset -= scaled(0, own) * size;
		atomic.length = (own + 1) * size - atomic.offset;
		atomic.length += scaled(0, LEDGER_BYTES / size - own - 1) * size;
	}
	return atomic;
}

void
atomic_admit(struct request *request)
{
	if (is_in_ledger(request))
		cells_of(request)->entries[request->atomic.entry] = request;
}

static uint32_t
number_of(const struct request *request)
{
	return request - sim.requests + 1;
}

uint64_t
atomic_express(const struct request *request, struct wharf_request *post, struct lists *lists)
{
	const struct atomic *atomic = &request->atomic;
	uint32_t size = atomic->element_bytes, own = atomic->entry - atomic->offset;
	bool compares = atomic->op >= WHARF_ATOMIC_COMPARE_SWAP;

	post->length = atomic->length;
	post->atomic = (struct wharf_atomic){lists->operand, compares ? lists->compare : NULL,
					     atomic->op, WHARF_TYPE_UINT8 + 2 * rte_bsf32(size)};
	if (!is_in_ledger(request)) {
		for (uint32_t at = 0, number = number_of(request); at < size;
		     at += sizeof(number)) {
			memcpy(lists->operand + at, &number, sizeof(number));
			memcpy(lists->compare + at, &atomic->expected, sizeof(number));
		}
		return offsetof(struct shared, baton);
	}
	memset(lists->operand, compares, atomic->length);
	memset(lists->compare, 0, atomic->length);
	lists->operand[own] = 1;
	lists->compare[own] = UINT8_MAX;
	/* The negative, little-endian. */
	if (atomic->op == WHARF_ATOMIC_SUBTRACT)
		memset(lists->operand + own, UINT8_MAX, size - own % size);
	return offsetof(struct shared, ledger) + atomic->offset;
}

static void
scan_ledger(struct cells *cells)
{
	const uint8_t *ledger = cells->shared.ledger;

	if (memcmp(ledger, cells->seen, LEDGER_BYTES) == 0)
		return;
	for (size_t at = 0; at < LEDGER_BYTES; at++) {
		struct request *request = cells->entries[at];

		if (ledger[at] == cells->seen[at])
			continue;
		CHECK(request != NULL, "contents", "byte %zu of a ledger is no atomic's", at);
		CHECK(ledger[at] == 1, "exactly once", "%s left %u", describe(request), ledger[at]);
		cells->seen[at] = 1;
		order_land(request);
	}
}

static void
see_note(struct request *write, uint64_t note)
{
	uint64_t base = write->flags & WHARF_NOTIFY_ADD ? NOTE_AT_REST : 0;

	CHECK((write->flags & (WHARF_NOTIFY | WHARF_NOTIFY_ADD)) && !write->is_notified &&
		      note == base + write->value,
	      "exactly once", "%s has a notification that is wrong or repeated", describe(write));
	CHECK(write_is_whole(write), "notification", "that of %s came before its data",
	      describe(write));
	write->is_notified = true;
	order_land(write);
}

void
cells_scan(const struct pair *pair)
{
	struct cells *cells = pair->target->node->host->cells;

	if (cells == NULL)
		return;
	if (cells->entry_count > 0)
		scan_ledger(cells);
	for (uint32_t tag = 1; tag <= pair->write_count; tag++) {
		uint64_t *note = &cells->shared.notes[pair - sim.pairs][tag];

		if (*note != NOTE_AT_REST)
			see_note(pair->writes[tag], *note);
		*note = NOTE_AT_REST;
	}
}

static bool
is_in_own_element(const struct atomic *atomic, uint32_t entry)
{
	return entry / atomic->element_bytes == atomic->entry / atomic->element_bytes;
}

static bool
came_after(const struct atomic *atomic, uint32_t entry)
{
	return atomic->old >> entry % BATON_BYTES & 1;
}

static void
check_fetched_entry(struct request *request, uint32_t entry, uint8_t byte)
{
	const struct request *other = cells_of(request)->entries[entry];
	bool has_landed = other != NULL && other->landed_at != 0 && other != request;
	bool must_be_set = has_landed &&
			   (other->landed_at < request->posted_at || must_follow(request, other));
	bool may_be_set = has_landed && !must_follow(other, request);

	CHECK(byte == 0 ? !must_be_set : byte == 1 && may_be_set, "atomicity",
	      "%s fetched %u for entry %u", describe(request), byte, entry);
	if (!is_in_own_element(&request->atomic, entry))
		return;
	request->atomic.old |= (uint32_t)byte << entry % BATON_BYTES;
	if (!has_landed || !has_succeeded(other) || other->buffer.length == 0 ||
	    !is_in_own_element(&other->atomic, request->atomic.entry))
		return;
	CHECK(byte != came_after(&other->atomic, request->atomic.entry), "atomicity",
	      "of %s and %s, both or neither came first", describe(request), describe(other));
	sim.coverage->contended_atomics +=
		other->pair != request->pair && other->done_at > request->posted_at;
}

void
atomic_check(struct request *request)
{
	struct atomic *atomic = &request->atomic;
	const uint8_t *old = buffer_gather(&request->buffer);

	if (is_in_ledger(request)) {
		for (uint32_t at = 0; at < request->buffer.length; at++)
			check_fetched_entry(request, atomic->offset + at, old[at]);
		return;
	}
	memcpy(&atomic->old, old, sizeof(atomic->old));
	CHECK(memcmp(old, old + sizeof(atomic->old), atomic->length - sizeof(atomic->old)) == 0,
	      "atomicity", "%s fetched a torn value", describe(request));
}

static bool
is_on_baton(const struct request *request, const struct cells *cells)
{
	return request->op == WHARF_OP_ATOMIC && !is_in_ledger(request) &&
	       cells_of(request) == cells && request->completion.effect != WHARF_EFFECT_NONE;
}

static bool
took_baton(const struct request *request)
{
	return has_succeeded(request) && (request->atomic.op == WHARF_ATOMIC_SWAP ||
					  request->atomic.old == request->atomic.expected);
}

/* Whether the baton could have had this value after `since`. `takers` has who replaced each. */
static bool
could_hold(const struct cells *cells, uint32_t number, moment_t since, struct request **takers)
{
	const struct request *holder;

	if (number > sim.request_count ||
	    (takers[number] != NULL && takers[number]->done_at < since))
		return false;
	if (number == 0)
		return true;
	holder = &sim.requests[number - 1];
	return is_on_baton(holder, cells) && (took_baton(holder) || !has_succeeded(holder));
}

static void
check_baton(const struct cells *cells)
{
	struct request **takers = allocate(sim.request_count + 1, sizeof(struct request *));
	uint32_t last = cells->shared.baton[0], unknowns = 0, vanished = 0;

	ARRAY_EACH(request, sim.requests, sim.request_count) {
		uint32_t old = request->atomic.old;

		if (!is_on_baton(request, cells) || !took_baton(request))
			continue;
		CHECK(old <= sim.request_count && old != number_of(request) && takers[old] == NULL,
		      "atomicity", "%s replaced %u, which was not there", describe(request), old);
		takers[old] = request;
	}
	ARRAY_EACH(request, sim.requests, sim.request_count) {
		if (!is_on_baton(request, cells))
			continue;
		unknowns += !has_succeeded(request);
		vanished += took_baton(request) && takers[number_of(request)] == NULL &&
			    number_of(request) != last;
		sim.coverage->lost_swaps += has_succeeded(request) && !took_baton(request);
		CHECK(!has_succeeded(request) ||
			      could_hold(cells, request->atomic.old, request->posted_at, takers),
		      "atomicity", "%s fetched %u", describe(request), request->atomic.old);
	}
	CHECK(could_hold(cells, last, next_moment(), takers) && vanished <= unknowns, "atomicity",
	      "the swaps make no chain that ends in %u", last);
	free(takers);
}

void
cells_close(struct host *host)
{
	struct cells *cells = host->cells;

	check_baton(cells);
	ARRAY_EACH(entry, cells->entries, cells->entry_count)
		sim.coverage->unknown_atomics +=
			*entry != NULL && (*entry)->landed_at != 0 && !has_succeeded(*entry);
	MUST(wharf_region_deregister(cells->open));
	MUST(wharf_region_deregister(cells->read_only));
	free(cells);
}
