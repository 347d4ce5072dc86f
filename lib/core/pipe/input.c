/* Polling pipes, and a quiet network less often. */
#include "core/pipe/pipes.h"

#include "core/flow/express.h"
#include "core/progress/input.h"
#include "core/progress/output.h"

/* From one pipe in one turn. Any more could use up the receives, as a larger burst would. */
#define TURN_BYTES 32768

/* A network that has been quiet for so long, while pipes are not, is polled only so often. */
#define QUIET_AFTER MILLISECOND
#define QUIET_POLL  (50 * MICROSECOND)

/* With no traffic for so long, there is time to listen for quiet pipes in every turn. */
#define IDLE_AFTER (2 * MICROSECOND)

/* `word` is its first record's. */
static void
drain(struct wharf_loop *loop, struct pipe *pipe, uint32_t word)
{
	struct pipes *pipes = &loop->pipes;
	bool alone = wf_list_empty(&loop->ready);

	pipes->used_at = loop->now;
	wf_input_submissions(loop);
	for (uint64_t bytes = 0; word != 0 && bytes < TURN_BYTES; word = wf_pipe_peek(pipe)) {
		size_t length = wf_record_length(word);
		bool awaited;

		if (unlikely(length > RING_DATAGRAM_MAX)) {
			loop->stats.dropped_malformed++;
			wf_pipe_cut(pipe);
			return;
		}
		if (bytes > 0)
			wf_input_submissions(loop);
		if (unlikely(loop->tapped))
			wf_tap_pipe_in(loop, pipe, length);
		awaited = wf_pipe_take(loop, pipe, length);
		wf_ring_consume(&pipe->in, word);
		/* Even a look at the next line would be a miss, on the way to the reply. */
		pipes->holds_back = awaited && alone && bytes == 0;
		if (pipes->holds_back)
			break;
		bytes += wf_record_size(length);
	}
	pipe->behind = word != 0 && !pipes->holds_back;
}

static inline bool
hub_is_due(const struct pipes *pipes, uint64_t now)
{
	return now >= pipes->hub->attend_at ||
	       (pipes->hub->has_quiet && now - pipes->used_at >= IDLE_AFTER);
}

static inline bool
network_is_due(const struct pipes *pipes, uint64_t now)
{
	return now >= pipes->network_at || now - pipes->network_used_at < QUIET_AFTER ||
	       now - pipes->used_at >= QUIET_AFTER;
}

/* The pipe by which the express path's reply is to come, or NULL. */
static inline struct pipe *
expected_pipe(const struct wharf_loop *loop)
{
	const struct flow *flow = loop->express.flow;

	return flow != NULL && flow->circuit->channel.lossless &&
			       wf_pipe_is_alive(flow->circuit->route.pipe) ?
		       flow->circuit->route.pipe :
		       NULL;
}

/* The express path skips the rest of the turn, so it comes last, and only if that is empty. */
static inline bool
await_reply(struct wharf_loop *loop, struct pipe *pipe, bool worked)
{
	bool clear = !worked && !wf_output_pending(loop) &&
		     wf_timers_earliest(&loop->timers) > loop->now;
	uint32_t word;

	wf_ring_expect(&pipe->in);
	word = wf_pipe_peek(pipe);
	if (word == 0)
		return worked;
	wf_input_submissions(loop);
	if (likely(clear && wf_list_empty(&loop->ready) && loop->express.flow != NULL &&
		   wf_express_receive_piped(loop, wf_ring_datagram(&pipe->in),
					    wf_record_length(word)))) {
		wf_ring_ready(&pipe->out);
		if (unlikely(loop->tapped))
			wf_tap_pipe_in(loop, pipe, wf_record_length(word));
		wf_ring_consume(&pipe->in, word);
		loop->pipes.used_at = loop->now;
	} else {
		drain(loop, pipe, word);
	}
	return true;
}

bool
wf_pipes_input(struct wharf_loop *loop)
{
	struct pipes *pipes = &loop->pipes;
	struct hub *hub = pipes->hub;
	bool worked = unlikely(hub_is_due(pipes, loop->now)) && wf_hub_attend(hub, loop->now);
	struct pipe *expected = expected_pipe(loop);

	LIST_EACH(link, &hub->lively) {
		struct pipe *pipe = OWNER(link, struct pipe, lively_link);
		uint32_t word = pipe == expected ? 0 : wf_pipe_peek(pipe);

		if (word != 0) {
			drain(loop, pipe, word);
			worked = true;
		}
	}
	if (network_is_due(pipes, loop->now)) {
		pipes->network_at = loop->now + QUIET_POLL;
		if (wf_input_network(loop)) {
			pipes->network_used_at = loop->now;
			pipes->holds_back = false;
			worked = true;
		}
	}
	/* If that has changed, the pipe has its turn next time. */
	if (expected != NULL && expected == expected_pipe(loop))
		return await_reply(loop, expected, worked);
	return worked;
}
