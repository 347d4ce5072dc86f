/* The queue protocol, as today's library reads it. A recording has one connection at a time. */
#include "fields.h"
#include "queue/terms.h"

static bool has_called;
static uint32_t owner;
static uint8_t asked[CLIENT_SLOTS_MAX];

static void
note_transfer(uint8_t flags, struct reader *body)
{
	TAKE(body, letter_transfer, transfer);

	NUMBER("queue.timeout_us", transfer->timeout_us);
	NUMBER("queue.length", transfer->length);
	NUMBER("queue.context_length", transfer->context_length);
	NUMBER("queue.places", transfer->places);
	if (flags & ASK_RETRY) {
		TAKE(body, letter_ticket, ticket);

		NUMBER("queue.slot", ticket->slot);
		NUMBER("queue.serial", ticket->serial);
		NUMBER("queue.epoch", ticket->epoch);
	}
	for (uint8_t i = 0; i < transfer->places; i++) {
		TAKE(body, letter_place, place);

		NUMBER("key", place->key);
		NUMBER("token", place->token);
		NUMBER("place", place->offset);
		NUMBER("range_length", place->length);
	}
	note_bytes("queue.context", take(body, le16(transfer->context_length)),
		   le16(transfer->context_length));
	note_rest("queue.entry", body);
}

static void
note_mode(const struct letter_mode *mode)
{
	NUMBER("queue.expiry_us", mode->expiry_us);
	NAMED("queue.mode", mode->mode);
}

static void
note_lone_number(const char *field, struct reader *body)
{
	TAKE(body, letter_number, number);

	NUMBER(field, number->value);
}

static void
note_ask_body(const struct letter_record *record, struct reader *body)
{
	if (record->kind == ASK_ENQUEUE || record->kind == ASK_DEQUEUE ||
	    record->kind == ASK_PEEK) {
		note_transfer(record->flags, body);
	} else if (record->kind == ASK_CREATE) {
		TAKE(body, letter_terms, terms);

		NUMBER("queue.depth", terms->depth);
		NUMBER("queue.max_bytes", terms->bytes);
		note_mode(&terms->mode);
		NAMED("queue.policy", terms->policy);
		NUMBER("queue.has_token", terms->has_secret);
		BYTES("queue.secret", terms->secret);
		note_rest("queue.name", body);
	} else if (record->kind == ASK_ATTACH || record->kind == ASK_REATTACH) {
		TAKE(body, letter_attach, attach);

		NUMBER("queue.timeout_us", attach->timeout_us);
		NUMBER("queue.id", attach->id);
		BYTES("queue.proof", attach->proof);
		note_rest("queue.name", body);
	} else if (record->kind == ASK_SUBSCRIBE || record->kind == ASK_FINISH) {
		TAKE(body, letter_subscribe, wish);

		NAMED("queue.event", wish->event);
		NAMED("queue.subscription", wish->subscription);
	} else if (record->kind == ASK_SET_MODE) {
		note_mode(take(body, sizeof(struct letter_mode)));
	} else if (record->kind == ASK_LIST) {
		note_lone_number("queue.from", body);
	} else if (record->kind == ASK_COMMIT || record->kind == ASK_RELEASE) {
		note_lone_number("queue.claim", body);
	}
}

static void
note_ask(const struct letter_request *request, struct reader *body)
{
	NAMED("queue.ask", request->record.kind);
	note_flags("queue.flags", request->record.flags);
	NUMBER("queue.slot", request->slot);
	NUMBER("queue.serial", request->serial);
	NUMBER("queue.handle", request->handle);
	if (request->record.kind < ASK_FIRST_NOTE)
		asked[le16(request->slot)] = request->record.kind;
	note_ask_body(&request->record, body);
}

#define COUNT(name) note_number("queue." #name, info.name)

static void
note_description(struct reader *body)
{
	struct wharf_queue_info info;

	wf_queue_info_unpack(take(body, sizeof(struct letter_info)), &info);
	note_named("queue.mode", info.mode);
	note_named("queue.policy", info.policy);
	COUNT(has_token), COUNT(handles), COUNT(depth), COUNT(max_bytes), COUNT(expiry_us);
	COUNT(entries), COUNT(claimed), COUNT(arriving), COUNT(bytes), COUNT(waiting_producers);
	COUNT(waiting_consumers), COUNT(enqueued), COUNT(dequeued), COUNT(overwritten);
	COUNT(expired), COUNT(discarded), COUNT(returned), COUNT(queued_us), COUNT(transfer_us);
}

static void
note_answer_body(uint8_t kind, struct reader *body)
{
	if (kind == ASK_DEQUEUE || kind == ASK_PEEK) {
		TAKE(body, letter_entry, entry);

		NUMBER("queue.claim", entry->claim);
		NUMBER("queue.length", entry->length);
		NUMBER("queue.enqueued_ns", entry->enqueued_ns);
		NUMBER("queue.context_length", entry->context_length);
		note_bytes("queue.context", take(body, le16(entry->context_length)),
			   le16(entry->context_length));
		note_rest("queue.entry", body);
	} else if (kind == ASK_LIST) {
		note_lone_number("queue.from", body);
		while (wf_reader_left(body) > 0) {
			size_t size = strnlen((const char *)body->at, wf_reader_left(body)) + 1;

			note_bytes("queue.name", take(body, size), size);
		}
	} else if (kind == ASK_ATTACH) {
		note_lone_number("queue.id", body);
	} else if (kind == ASK_QUERY) {
		note_description(body);
	}
}

static void
note_tell(const struct letter_answer *answer, struct reader *body)
{
	NAMED("queue.tell", answer->record.kind);
	if (answer->record.kind == TELL_EVENT)
		NAMED("queue.event", answer->record.flags);
	else
		note_flags("queue.marks", answer->record.flags);
	NUMBER(answer->record.kind == TELL_EVENT ? "queue.handle" : "queue.slot", answer->subject);
	NAMED("queue.result", answer->result);
	if (answer->record.kind == TELL_PROGRESS)
		note_lone_number("queue.moved", body);
	else if (wf_reader_left(body) > 0)
		note_answer_body(asked[le16(answer->subject)], body);
}

static void
note_records(bool is_owners, struct reader *letter)
{
	TAKE(letter, letter_header, header);

	NUMBER("queue.letter", header->number);
	while (wf_reader_left(letter) > 0) {
		struct reader body;
		const struct letter_record *record = wf_reader_record(
			letter,
			is_owners ? sizeof(struct letter_answer) : sizeof(struct letter_request),
			&body);

		CHECK(record != NULL, "the library finds a record malformed");
		NUMBER("queue.size", record->size);
		if (is_owners)
			note_tell((const void *)record, &body);
		else
			note_ask((const void *)record, &body);
		note_rest("extra", &body);
	}
}

void
note_letter(uint8_t op, uint32_t source, uint32_t destination, struct reader *stream)
{
	if (op == WIRE_OP_CALL && destination - DOOR_FIRST_ID < DOORS) {
		TAKE(stream, letter_call, call);

		NUMBER("queue.version", call->version);
		NUMBER("queue.reserved", call->reserved);
		NUMBER("queue.slots", call->slots);
		NUMBER("queue.epoch", call->epoch);
		NUMBER("queue.identity", call->identity);
		has_called = true;
	} else if (has_called && (op == WIRE_OP_ACCEPT || op == WIRE_OP_REJECT)) {
		TAKE(stream, letter_welcome, welcome);

		NUMBER("queue.version", welcome->version);
		NAMED("queue.result", welcome->result);
		BYTES("queue.nonce", welcome->nonce);
		owner = source;
	} else if (has_called && op == WIRE_OP_SEND) {
		note_records(source == owner, stream);
	}
}
