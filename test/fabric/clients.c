/*
 * Clients come to one server in waves. Each sends a request and checks its answer. Then it closes,
 * or is killed: when it is idle, or in the middle of a write. The server must stay the same size.
 */
#include "fabric.h"

#define CLIENT_HOSTS 16
#define WRITE_BYTES  (256 * KIB)

/* Longer than a dead client's channel lasts. The waves take three times this. */
#define LIFETIME (40 * SECOND)

#define MOST_GROWTH 1.05

struct client {
	struct handler answered;
	struct process *process;
	wharf_peer_t server;
	uint64_t question;
	uint64_t answer;
};

struct desk {
	struct handler asked;
	uint64_t question;
};

static struct process *server;
static uint32_t unanswered;
static bool keeps_peers;

static void
asked(struct handler *handler, const struct wharf_completion *completion)
{
	static struct handler may_be_lost = {.may_fail = true};
	struct desk *desk = container_of(handler, struct desk, asked);
	uint64_t answer = ~desk->question;
	struct wharf_request reply = {
		.op = WHARF_OP_SEND,
		.flags = WHARF_INLINE,
		.peer = completion->peer,
		.context = &may_be_lost,
		.buffer = &answer,
		.length = sizeof(answer),
	};

	if (keeps_peers) {
		struct wharf_address address;

		OK(wharf_peer_query(server->loop, completion->peer, &address, NULL));
		OK(wharf_peer_insert_address(server->loop, &address, NULL, &reply.peer));
		CHECK(reply.peer == completion->peer, "a guest has changed its handle");
	}
	OK(wharf_post(server->endpoint, &reply, 1));
	OK(wharf_receive(server->endpoint, &desk->question, sizeof(desk->question), handler));
}

/*
 * A loop remembers as many departed guests as it has completion slots, and a thousand more. With
 * queues much deeper than the run needs, it would still be growing to that limit at the end.
 */
static void
server_open(uint32_t waves, uint32_t at_once)
{
	static struct desk desks[64];

	/* An answer to a client that is killed waits for the timeout. */
	server = process_open(0, PORT, RTE_DIM(desks) + at_once * (2 + waves / 40));
	streams_aim(server, WRITE_BYTES);
	for (struct desk *desk = desks; desk < desks + RTE_DIM(desks); desk++) {
		desk->asked.completed = asked;
		OK(wharf_receive(server->endpoint, &desk->question, sizeof(desk->question),
				 &desk->asked));
	}
}

static void
answered(struct handler *handler, const struct wharf_completion *completion __rte_unused)
{
	const struct client *client = container_of(handler, struct client, answered);

	CHECK(client->answer == ~client->question, "client %" PRIu64 " has another's answer",
	      client->question);
	unanswered--;
}

static void
come(struct client *client, uint64_t number)
{
	struct process *process = process_open(1 + number % CLIENT_HOSTS, 0, 2);

	*client = (struct client){
		.answered.completed = answered,
		.process = process,
		.server = process_meet(process, server->endpoint),
		.question = number,
	};
	OK(wharf_receive(process->endpoint, &client->answer, sizeof(client->answer),
			 &client->answered));
	OK(wharf_send(process->endpoint, client->server, &client->question,
		      sizeof(client->question), &ignored));
	process_wake(process);
	unanswered++;
}

static void
go(struct client *client)
{
	if (client->question % 4 == 0) {
		OK(wharf_write(client->process->endpoint, client->server,
			       (const uint8_t *)streams.bytes + WRITE_BYTES, WRITE_BYTES,
			       streams.remote, &ignored));
		process_kill(client->process);
	} else if (client->question % 4 == 1) {
		process_kill(client->process);
	} else {
		process_close(client->process);
	}
}

/* Returns how long they took to be served. */
static uint64_t
serve_wave(struct client *wave, uint32_t count)
{
	static uint64_t number;
	uint64_t took_ns = now_ns();

	for (uint32_t i = 0; i < count; i++)
		come(&wave[i], number++);
	RUN_UNTIL(unanswered == 0);
	took_ns = now_ns() - took_ns;
	for (uint32_t i = 0; i < count; i++)
		go(&wave[i]);
	return took_ns;
}

bool
clients(void)
{
	uint32_t waves = option("waves", 200, 1, 10000);
	uint32_t at_once = option("at_once", 50, 1, 2048);
	struct client *wave = zeroed(at_once * sizeof(*wave));
	size_t before_bytes, most_bytes[3] = {0};
	uint64_t slowest_ns = 0, channels;

	keeps_peers = option("keep", 0, 0, 1);
	wiring_read(data_centre);
	fabric_open(1 + CLIENT_HOSTS);
	before_bytes = heap_bytes();
	server_open(waves, at_once);
	for (uint32_t i = 0; i < waves; i++) {
		uint64_t took_ns = serve_wave(wave, at_once);
		size_t *most = &most_bytes[3 * i / waves];

		slowest_ns = RTE_MAX(slowest_ns, took_ns);
		fabric_run_for(3 * LIFETIME / waves);
		*most = RTE_MAX(*most, heap_bytes() - before_bytes);
	}
	fabric_run_for(LIFETIME);
	channels = process_stats(server).channels;
	serve_wave(wave, 1);

	printf("clients, %u waves of %u: the slowest took %.2f ms, heap by thirds %zu, %zu and %zu KiB, "
	       "%" PRIu64 " channels left",
	       waves, at_once, (double)slowest_ns / MILLISECOND, most_bytes[0] / KIB,
	       most_bytes[1] / KIB, most_bytes[2] / KIB, channels);
	return verdict(
		channels == 0 &&
		(keeps_peers || (double)most_bytes[2] <= MOST_GROWTH * (double)most_bytes[1]));
}
