#include "lane.h"

#include <string.h>
#include <sys/random.h>

#include "stop.h"
#include "trial.h"

#define WAIT_US 1000
/* How long a test that was asked to stop may take to drain and be counted. */
#define STOP_GRACE_S 5
#define FAREWELL_S   1
/* A server that lives and does nothing gets this many peer timeouts, and time for the bytes. */
#define STALL_TIMEOUTS	  4
#define STALL_BYTES_PER_S 1e6

static const struct settings *
settings_of(const struct lane *lane)
{
	return lane->station.end->settings;
}

static uint64_t
stall_deadline(const struct lane *lane, uint64_t bytes)
{
	return ticks_after(rte_rdtsc(),
			   STALL_TIMEOUTS * (double)settings_of(lane)->peer_timeout_us / 1e6 +
				   (double)bytes / STALL_BYTES_PER_S);
}

static int
say(struct lane *lane, const struct message *message)
{
	return control_say(&lane->station.control, &lane->conversation, message, &lane->fault);
}

static int
blame_server(struct lane *lane, const char *what, const char *why)
{
	char address[WHARF_ADDRESS_TEXT_MAX];

	wharf_address_format(&lane->course->server, address, sizeof(address));
	return fault_set(&lane->fault, EXIT_FAILURE, "the server at %s %s: %s", address, what, why);
}

/* Runs the conversation for a moment. Returns -1 if the lane cannot go on. */
static int
attend(struct lane *lane, uint64_t timeout_us)
{
	struct control *control = &lane->station.control;
	struct event event;

	if (lane->conversation.peer != WHARF_PEER_ANY)
		control_beat(control, &lane->conversation, &lane->fault);
	if (control_next(control, timeout_us, &event) &&
	    conversation_claims(&lane->conversation, &event)) {
		if (event.type == EVENT_UNDELIVERABLE)
			blame_server(lane,
				     event.completion.status == WHARF_STATUS_DENIED ?
					     "is closed to this client" :
					     "cannot be reached",
				     wharf_completion_describe(&event.completion));
		else if (event.type == EVENT_RECEIVED && event.message.kind == MESSAGE_REFUSED)
			blame_server(lane, "refused", event.message.reason);
		else if (event.type == EVENT_RECEIVED && event.message.kind != MESSAGE_BEAT)
			lane->answer = event.message;
	}
	if (lane->abandon_at == 0 && stop_requested())
		lane->abandon_at =
			ticks_after(rte_rdtsc(), lane->course->welcomed ? STOP_GRACE_S : 0);
	if (lane->abandon_at != 0 && rte_rdtsc() >= lane->abandon_at)
		blame_server(lane, "had not answered", "the test was stopped with no result");
	return lane->fault.status != 0 || lane->course->over ? -1 : 0;
}

static int
await_others(struct lane *lane, const atomic_uint *counter, unsigned int target)
{
	while (*counter < target)
		if (attend(lane, WAIT_US) != 0)
			return -1;
	return 0;
}

/* Leaves the reply in `answer`. The server may first have to go through `bytes` of memory. */
static int
ask(struct lane *lane, const struct message *question, enum message_kind reply, uint64_t bytes)
{
	uint64_t deadline = stall_deadline(lane, bytes);

	lane->answer.kind = 0;
	if (say(lane, question) != 0)
		return -1;
	while (lane->answer.kind != reply) {
		if (attend(lane, WAIT_US) != 0)
			return -1;
		if (rte_rdtsc() > deadline)
			return blame_server(lane, "does not answer",
					    "run this version of wharf-perf --listen there");
	}
	return 0;
}

/* The first lane learns the server's loops, and the others spread themselves over them. */
static int
greet(struct lane *lane)
{
	struct course *course = lane->course;
	struct wharf_address address = course->server;
	unsigned int index = lane->station.index;
	int error;

	if (index != 0) {
		if (await_others(lane, &course->welcomed, 1) != 0)
			return -1;
		address.port = course->welcome.ports[index % course->welcome.loops];
	}
	error = wharf_peer_insert_address(lane->station.loop, &address, NULL,
					  &lane->conversation.peer);
	if (error != 0)
		return fault_from_input(&lane->fault, error);
	getrandom(&lane->conversation.id, sizeof(lane->conversation.id), 0);
	if (ask(lane, &(struct message){.kind = MESSAGE_HELLO}, MESSAGE_WELCOME, 0) != 0)
		return -1;
	if (lane->answer.loops == 0 || lane->answer.loops > LOOPS_MAX)
		return blame_server(lane, "makes no sense", "run one version at both ends");
	if (index == 0) {
		course->welcome = lane->answer;
		if (wharf_peer_policy(lane->station.loop, lane->conversation.peer,
				      &course->policy) != 0)
			return fault_from_wharf(&lane->fault);
		course->welcomed = 1;
	}
	return 0;
}

static uint64_t
share_of_count(const struct lane *lane)
{
	const struct settings *settings = settings_of(lane);

	if (settings->count == 0 || lane->course->warming_up)
		return UINT64_MAX;
	return (settings->count + settings->loops - 1 - lane->station.index) / settings->loops;
}

static uint64_t
end_of_time(const struct lane *lane, uint64_t start)
{
	const struct settings *settings = settings_of(lane);

	if (lane->course->warming_up)
		return ticks_after(start, (double)settings->warm_up_us / 1e6);
	if (settings->time_us != 0)
		return ticks_after(start, (double)settings->time_us / 1e6);
	return settings->count != 0 || settings->interactive ? NEVER : ticks_after(start, 1);
}

/* Returns true when the trial is done, and false when there are chores. */
static bool
step_until_chores(struct station *station, struct trial *trial)
{
	bool (*step)(struct trial *) = trial->step;

	while (trial->completed < trial->limit)
		if (station_pace(station, step(trial)))
			return false;
	return true;
}

static int
measure(struct lane *lane, struct trial *trial)
{
	uint64_t bytes_in_flight = trial->plan.size * trial->plan.window;
	uint64_t stalled_at = stall_deadline(lane, bytes_in_flight);
	uint64_t start = rte_rdtsc();
	uint64_t end = end_of_time(lane, start);

	trial->limit = share_of_count(lane);
	trial->latency = &lane->tally.latency;
	lane->live_count = 0;
	lane->live_start = trial->lap_start = lane->tally.started_at = start;
	while (!step_until_chores(&lane->station, trial)) {
		uint64_t now = rte_rdtsc();

		/* A server that gave up has a better reason than the failure that follows. */
		if (attend(lane, 0) != 0 || fault_adopt(&lane->fault, &trial->fault) != 0)
			return -1;
		if (now >= end || stop_requested())
			trial->limit = trial->posted;
		if (trial->completed != lane->live_count)
			stalled_at = stall_deadline(lane, bytes_in_flight);
		else if (now > stalled_at)
			return blame_server(lane, "is alive, yet the test has stalled",
					    "raise --peer-timeout if it is only overloaded");
		atomic_store_explicit(&lane->live_count, trial->completed, memory_order_relaxed);
	}
	lane->tally.ended_at = rte_rdtsc();
	return fault_adopt(&lane->fault, &trial->fault);
}

static int
await_connection(struct lane *lane, struct trial *trial)
{
	uint64_t deadline = stall_deadline(lane, 0);

	while (trial->calling) {
		if (attend(lane, WAIT_US) != 0)
			return -1;
		trials_attend(trial->loop);
		if (fault_adopt(&lane->fault, &trial->fault) != 0)
			return -1;
		if (rte_rdtsc() > deadline)
			return blame_server(lane, "does not answer a call",
					    "run one version at both ends");
	}
	return 0;
}

static int
conduct(struct lane *lane, struct trial *trial, unsigned int round)
{
	struct course *course = lane->course;
	struct tally *tally = &lane->tally;
	struct message start = {
		.kind = MESSAGE_START,
		.plan = trial->plan,
		.endpoint = trial_endpoint_id(trial),
	};
	struct wharf_loop_stats before;
	struct wharf_loop_stats after;

	if (ask(lane, &start, MESSAGE_READY, trial->reserved_bytes) != 0 ||
	    trial_connect(trial, lane->conversation.peer, lane->answer.endpoint,
			  lane->answer.remote, &lane->fault) != 0 ||
	    await_connection(lane, trial) != 0)
		return -1;
	memset(tally, 0, sizeof(*tally));
	course->ready++;
	if (await_others(lane, &course->ready, round * settings_of(lane)->loops) != 0)
		return -1;

	before = station_stats(&lane->station);
	if (measure(lane, trial) != 0)
		return -1;
	trial_leave(trial);
	if (ask(lane, &(struct message){.kind = MESSAGE_FINISH, .count = trial->completed},
		MESSAGE_RESULT, trial->reserved_bytes) != 0)
		return -1;
	trial_settle(trial);
	trials_attend(trial->loop);
	after = station_stats(&lane->station);

	/* A one-sided completion is the word of the server's loop, which is all that there is. */
	tally->count = plan_role(&trial->plan, SIDE_SERVER)->passive ? trial->completed :
								       lane->answer.count;
	tally->errors = trial->errors + lane->answer.errors;
	tally->retransmits = after.retransmits - before.retransmits;
	tally->offloaded_bytes = after.offloaded_bytes - before.offloaded_bytes;
	/* Lanes that share a loop of the server's are all told of the same ones. */
	if (lane->station.index < course->welcome.loops)
		tally->retransmits += lane->answer.retransmits;
	return 0;
}

static int
run_round(struct lane *lane, unsigned int round)
{
	const struct end *end = lane->station.end;
	struct plan plan = lane->course->plan;
	struct trial *trial;
	int result;

	plan.datagram_bytes = RTE_MIN(station_datagram_bytes(&lane->station),
				      lane->course->welcome.datagram_bytes);
	plan.seed = lane->conversation.id * round;
	plan.policy = lane->course->policy;
	if (operation_at(plan.operation)->raw && policy_protects(plan.policy))
		return fault_set(&lane->fault, EXIT_FAILURE,
				 "the channel is %s, and raw datagrams cannot be protected: "
				 "use --op send, or --policy plain at both ends",
				 wf_policy_name(plan.policy));
	trial = trial_open(end->device, lane->station.loop, &plan, SIDE_CLIENT, end->settings,
			   &lane->fault);
	if (trial == NULL)
		return -1;
	result = conduct(lane, trial, round);
	lane->live_start = 0;
	trial_close(trial);
	return result;
}

/* A server that does not hear this finds out for itself, so nothing here is a fault. */
static void
say_goodbye(struct lane *lane)
{
	struct control *control = &lane->station.control;
	uint64_t deadline = ticks_after(rte_rdtsc(), FAREWELL_S);
	struct fault ignored = {0};
	struct event event;

	control_say(control, &lane->conversation, &(struct message){.kind = MESSAGE_GOODBYE},
		    &ignored);
	while (lane->conversation.undelivered != 0 && rte_rdtsc() < deadline)
		if (control_next(control, WAIT_US, &event))
			conversation_claims(&lane->conversation, &event);
}

void *
lane_run(void *argument)
{
	struct lane *lane = argument;
	struct course *course = lane->course;
	bool greeted = greet(lane) == 0;

	for (unsigned int round = 1; greeted; round++) {
		if (await_others(lane, &course->announced, round) != 0 ||
		    run_round(lane, round) != 0)
			break;
		course->finished++;
		sem_post(&course->news);
	}
	course->over = true;
	sem_post(&course->news);
	if (greeted)
		say_goodbye(lane);
	return NULL;
}
