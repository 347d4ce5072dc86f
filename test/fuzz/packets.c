/* Sequences of packets into a live channel: plain, protected, and protected but forged. */
#include "packets.h"

#include <wharf/raw.h>

#include "forger.h"

#define WAIT_LOG2_MAX 25 /* Past the idle timeout. */

static enum company company;
static uint64_t forgeries; /* Of packets of frames, in this input. */
/* Of all inputs so far. */
static struct {
	uint64_t written, refused, opened, moved, retired, parked, held, pulled;
	uint64_t offloaded, direct, rails_broken, reached, kept_out;
} totals;

static void
deliver(const struct step *step, const struct sim_datagram *packet)
{
	wf_sim_inject(lab.network, packet);
	if (!(step->a & SAY_IN_BURST))
		lab_run(CHANNEL_ACK_DELAY);
}

static void
say(const struct step *step, void (*compose)(const struct step *, struct sim_datagram *))
{
	struct sim_datagram packet;
	bool has_tag;

	compose(step, &packet);
	if (company != COMPANY_FORGING || (step->a & SAY_GENUINE)) {
		deliver(step, &packet);
		return;
	}
	has_tag = wf_packet_is_shielded(packet.bytes, packet.length);
	forger_spoil(&packet, step);
	has_tag &= header_of(&packet)->protection != PROTECTION_NONE;
	forgeries += has_tag;
	/* Among genuine packets, all that can be checked is that it is counted as dropped. */
	if (has_tag && (step->a & SAY_IN_BURST))
		deliver(step, &packet);
	else
		forger_send(&packet);
}

static void
reflect(const struct step *step)
{
	const unsigned int back = step->b % RTE_MIN(stage.heard_count, (unsigned int)STAGE_HEARD);
	struct sim_datagram packet = stage.heard[(stage.heard_count - 1 - back) % STAGE_HEARD];

	packet.from = lab.far.address;
	packet.to = lab.near.address;
	if (company == COMPANY_FORGING)
		forger_send(&packet);
	else
		deliver(step, &packet);
}

static void
take_raw(void)
{
	uint8_t *buffer = copy_bytes(lab.story, PAYLOAD_MAX);

	if (wharf_raw_receive(lab.near.loop, &(struct iovec){buffer, PAYLOAD_MAX}, 1) < 0)
		check_sentence();
	free(buffer);
}

static void
say_rail(const struct step *step)
{
	const enum wire_purpose purpose = step->b % PURPOSES;
	struct sim_datagram draft;

	if (porter.queue == NULL)
		return;
	puppet_draft(&draft, FRAMES(FLOW, step->b & RAIL_BORROWS ? porter_join(purpose) :
								   porter_offer(purpose)));
	say(&(struct step){.a = step->a,
			   .length = draft.length - sizeof(struct wire_header),
			   .bytes = draft.bytes + sizeof(struct wire_header)},
	    speaker_frames);
}

/* Whatever it reaches that it should not shows when the stage closes, or to AddressSanitizer. */
static void
reach(const struct step *step)
{
	const bool is_lease = step->b & REACH_LEASE;
	const struct wire_window window = is_lease ? porter.lease.window : porter.loan.window;
	const enum move_op op = step->b % (MOVE_COMPARE_SWAP + 1);
	/* The porter's own device would refuse an atomic that is not aligned. */
	const int64_t offset = 16 * (step->a - 1) - (op >= MOVE_ADD ? le64(window.address) % 8 : 0);
	enum wharf_status status;

	if (porter.queue == NULL)
		return;
	status = porter_move(is_lease ? PURPOSE_LEASES : PURPOSE_LOANS, op, window, offset,
			     op >= MOVE_ADD ? sizeof(uint64_t) : 1U + step->b / 8);
	CHECK(status != WHARF_STATUS_OK || is_lease || op == MOVE_READ, "a loan can be written");
	totals.reached += status == WHARF_STATUS_OK;
	totals.kept_out += status == WHARF_STATUS_REMOTE_ACCESS;
}

static void
check_no_protected_rails(void)
{
	for (uint8_t traffic_class = 0; traffic_class < 2; traffic_class++) {
		const struct circuit *circuit = stage_circuit(traffic_class);

		CHECK(circuit == NULL || circuit->channel.shield == NULL ||
			      circuit->railway == NULL,
		      "a protected channel has rails");
	}
}

void
packets_step(const struct step *step)
{
	const enum role role = step->a % ROLES;

	dice = step->a << 8 | step->b;
	switch (step->kind) {
	case STEP_FRAMES:
		say(step, speaker_frames);
		break;
	case STEP_OTHER:
		say(step, speaker_other);
		break;
	case STEP_REFLECT:
		reflect(step);
		break;
	case STEP_BUSY:
		busy_post(role, step->a & BUSY_HUNGRY);
		break;
	case STEP_WAIT:
		lab_run(MICROSECOND << step->a % (WAIT_LOG2_MAX + 1));
		break;
	case STEP_COMPLAIN:
		lab_complain(lab.far.address, WHARF_CAUSE_REFUSED + step->a % 5, 8 * step->b);
		break;
	case STEP_REOPEN:
		busy_close_role(role);
		lab_run(0);
		busy_open_role(role);
		break;
	case STEP_RENEW:
		busy_renew();
		break;
	case STEP_RAW:
		take_raw();
		break;
	case STEP_ASK:
		busy_ask(WHARF_OP_SEND + step->a % WHARF_OP_READ, 8 * step->b);
		break;
	case STEP_RAIL:
		say_rail(step);
		break;
	case STEP_REACH:
		reach(step);
		break;
	default:
		return;
	}
	check_no_protected_rails();
	/* Polling for events would run the loop. */
	if (step->kind > STEP_REFLECT || !(step->a & SAY_IN_BURST))
		busy_heed_events();
}

void
packets_begin(enum company chosen, uint8_t settings)
{
	company = chosen;
	forgeries = 0;
	stage_open(company != COMPANY_PLAIN,
		   company == COMPANY_KEYED && (settings & STAGE_OFFLOADS), settings);
	speaker_start();
}

void
packets_end(void)
{
	struct wharf_loop_stats stats;
	uint64_t dropped;

	lab_run(0);
	stats = node_stats(&lab.near);
	dropped = stats.dropped_forged + stats.dropped_corrupt + stats.dropped_foreign +
		  stats.dropped_stray + wf_sim_stats(lab.network)->oversize;
	CHECK(dropped >= forgeries, "of %lu forgeries, %lu were dropped", forgeries, dropped);
	totals.written += lab.near.memory[0] != BLANK;
	totals.refused += stats.dropped_forged;
	totals.opened += stats.channels_opened > 1;
	totals.moved += stats.channels_moved;
	totals.retired += stats.channels_retired;
	totals.parked += stats.frames_parked;
	totals.held += stats.messages_held;
	totals.pulled += stats.messages_pulled;
	totals.offloaded += stats.offloaded_bytes;
	totals.direct += stats.direct_requests;
	totals.rails_broken += stats.rails_broken;
	stage_close();
}

static void
run(enum company chosen, const uint8_t *bytes, size_t size)
{
	struct step step;

	packets_begin(chosen, size > 0 ? bytes[0] : 0);
	for (size_t at = 1; step_next(bytes, size, &at, &step);)
		packets_step(&step);
	packets_end();
}

static void
check_depth(void)
{
	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_ATOMIC; op++)
		REACHED(reached.successes[PLAIN][op], 0);
	REACHED(reached.successes[SHARER][WHARF_OP_RECEIVE], 0);
	REACHED(reached.successes[UNRELIABLE][WHARF_OP_RECEIVE], 0);
	REACHED(reached.successes[RESOLVER][WHARF_OP_RESOLVE], 0);
	for (enum wharf_event_kind kind = WHARF_EVENT_CALL; kind <= WHARF_EVENT_CONNECTED; kind++)
		REACHED(reached.events[kind], 0);
	REACHED(totals.written, 10);
	REACHED(totals.opened, 3);
	REACHED(totals.moved, 0);
	REACHED(totals.retired, 0);
	REACHED(totals.parked, 10);
	REACHED(totals.held, 10);
	REACHED(totals.pulled, 2);
	if (company == COMPANY_FORGING)
		REACHED(totals.refused, 500);
	if (company != COMPANY_PLAIN)
		return;
	REACHED(totals.offloaded, 10000);
	REACHED(totals.direct, 4);
	REACHED(totals.rails_broken, 1);
	REACHED(totals.reached, 1);
	REACHED(totals.kept_out, 1);
}

#define TARGET(name, company)                                                                      \
	static void run_##name(const uint8_t *bytes, size_t size)                                  \
	{                                                                                          \
		run(company, bytes, size);                                                         \
	}                                                                                          \
	static void sow_##name(input_taker *take)                                                  \
	{                                                                                          \
		packets_sow(company, take);                                                        \
	}                                                                                          \
	const struct target name##_target = {#name, run_##name, sow_##name, check_depth, true}

TARGET(packets, COMPANY_PLAIN);
TARGET(sealed, COMPANY_KEYED);
TARGET(forged, COMPANY_FORGING);
