/* Datagrams, neighbours and sleeping. */
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include "base/ring.h"
#include "driver_rig.h"

RIG_SUITE(datagrams);

static void
exchange_bursts(const struct bare *from, const struct bare *to)
{
	static const uint16_t lengths[] = {0, 1, 163, 164, 165, 1000, FULL};
	struct route route = rig_route(from, to->address);
	struct rte_mbuf *packets[DRIVER_BURST];

	/* The first waits whole for the answer, and the rest go round both loans. */
	for (int burst = 0; burst < 5; burst++) {
		for (int i = 0; i < DRIVER_BURST; i++)
			packets[i] =
				bare_packet(from, &route, lengths[i % RTE_DIM(lengths)], burst + i);
		bare_transmit(from, packets, DRIVER_BURST);
		for (int i = 0; i < DRIVER_BURST; i++) {
			struct rte_mbuf *packet = rig_take(from, to);
			struct wharf_address sender;
			struct route back;

			bare_check(packet, lengths[i % RTE_DIM(lengths)], burst + i);
			to->queue->ops->route_back(to->queue, packet, &sender, &back);
			cr_assert(wf_address_equal(&sender, &from->address));
			bare_release(to, packet);
		}
	}
	/* No mbuf stays behind a send that was not signalled. */
	AWAIT((rig_turn(from), rte_mempool_in_use_count(rig_queue(from)->pool) ==
				       rig_queue(from)->receives.depth -
					       wf_verbs_custody_room(&rig_queue(from)->receives)));
}

Test(datagrams, bursts_arrive_as_sent_by_the_extended_calls_and_the_classic)
{
	struct bare *extended = rig_open(NEAR, "buffers=64");
	struct bare *classic = rig_open(FAR, "buffers=64,classic=1");

	cr_assert(rig_queue(extended)->qp.extended && rig_queue(extended)->receive_cq.extended);
	cr_assert(!rig_queue(classic)->qp.extended && !rig_queue(classic)->receive_cq.extended);
	exchange_bursts(extended, classic);
	exchange_bursts(classic, extended);
}

Test(datagrams, ipv6_and_queues_of_one_device_are_reached)
{
	struct bare *near = rig_open(NEAR, "ip=fd00:18::1,buffers=64");

	cr_assert_eq(near->queue->families, FAMILY_IPV6);
	exchange_bursts(near, rig_open(FAR, "ip=fd00:18::2,buffers=64"));
	rig_deliver(rig_open(NEAR, "gid=0"), rig_open(FAR, "gid=0"));
	/* An ordinary host's routes have this, which the VM's rules for its veth pair hide. */
	shell("ip rule add priority 1 oif veth0 to 198.18.0.1 lookup local");
	rig_deliver(rig_open(NEAR, ""), rig_open(NEAR, ""));
	shell("ip rule delete priority 1");
}

/* Returns its stamp. */
static uint64_t
send_in_class(const struct bare *from, const struct bare *to, uint8_t dscp, bool congested)
{
	struct route route = bare_route(from, to->address);
	const struct ibv_grh *grh;
	struct rte_mbuf *packet;
	uint8_t traffic_class;
	uint64_t stamp;

	from->queue->ops->mark(from->queue, &route, dscp);
	packet = bare_packet(from, &route, 10, 0);
	/* As a router would. */
	if (congested)
		wf_verbs_preamble(packet)->route.traffic_class |= ECN_CONGESTED;
	bare_transmit(from, &packet, 1);
	packet = rig_take(from, to);
	grh = &wf_verbs_preamble(packet)->grh;
	traffic_class = wf_address_is_v4(&to->address) ? ((const uint8_t *)grh)[21] :
							 ntohl(grh->version_tclass_flow) >> 20;
	cr_assert_eq(traffic_class, dscp << 2 | (congested ? 3 : 2));
	stamp = wf_stamp_of(packet);
	bare_release(to, packet);
	return stamp;
}

Test(datagrams, classes_are_marked_and_congestion_is_read)
{
	static const char *const keys[][2] = {{"", ""}, {"ip=fd00:18::1", "ip=fd00:18::2"}};

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		struct bare *from = rig_open(NEAR, keys[i][0]);
		struct bare *to = rig_open(FAR, keys[i][1]);
		uint64_t stamp = send_in_class(from, to, 0, false);

		cr_assert_not(stamp & STAMP_CONGESTED);
		cr_assert_eq(send_in_class(from, to, 46, false), stamp);
		cr_assert_eq(send_in_class(from, to, 46, true), stamp | STAMP_CONGESTED);
		cr_assert_neq(send_in_class(rig_open(NEAR, keys[i][0]), to, 0, false), stamp);
	}
}

Test(datagrams, wrong_headers_and_long_datagrams_are_dropped_and_counted)
{
	static const size_t fields[] = {offsetof(struct datagram_header, version),
					offsetof(struct datagram_header, to_port),
					offsetof(struct datagram_header, from_ip),
					offsetof(struct datagram_header, from_ip) + 15};
	struct bare *from = rig_open(NEAR, "");
	struct bare *to = rig_open(FAR, "mtu=576");
	struct route route = rig_route(from, to->address);

	for (size_t i = 0; i < RTE_DIM(fields); i++) {
		struct rte_mbuf *packet = bare_packet(from, &route, 10, 0);

		((uint8_t *)&wf_verbs_preamble(packet)->header)[fields[i]] ^= 4;
		bare_transmit(from, &packet, 1);
	}
	bare_send(from, &route, 549, 0);
	bare_send(from, &route, FULL, 0);
	rig_deliver(from, to);
	cr_assert_eq(to->queue->dropped[DROP_FOREIGN], RTE_DIM(fields));
	cr_assert_eq(to->queue->dropped[DROP_OVERSIZED], 2);
}

/* A socket of the test's own, at the far device's address, that talks to one queue's directory. */
static int
open_socket(const struct bare *peer, struct wharf_address *address)
{
	struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(0xc6120002)};
	const struct sockaddr_in other = {.sin_family = AF_INET,
					  .sin_addr.s_addr = wf_address_v4(&peer->address),
					  .sin_port = htons(peer->address.port)};
	int made = socket(AF_INET, SOCK_DGRAM, 0);

	cr_assert_eq(bind(made, (const void *)&name, sizeof(name)), 0);
	cr_assert_eq(connect(made, (const void *)&other, sizeof(other)), 0);
	cr_assert_eq(getsockname(made, (void *)&name, &(socklen_t){sizeof(name)}), 0);
	*address = wf_address_from_v4(name.sin_addr.s_addr, ntohs(name.sin_port));
	return made;
}

static void
tell(int socket, struct directory_message message, size_t length)
{
	uint8_t bytes[sizeof(message) + 1] = {0};

	memcpy(bytes, &message, sizeof(message));
	cr_assert_eq(send(socket, bytes, length, 0), (ssize_t)length);
}

static struct directory_message
hear(int socket)
{
	struct directory_message message;

	cr_assert_eq(poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1,
			  PATIENCE_US / MILLISECOND_US),
		     1);
	cr_assert_eq(recv(socket, &message, sizeof(message), MSG_TRUNC), (ssize_t)sizeof(message));
	return message;
}

static const struct directory_message sound_question = {
	.magic = {'W', 'H', 'R', 'D'}, .version = 1, .kind = DIRECTORY_QUESTION, .nonce = 77};

/* The monitor works in order, so its answer shows that it has seen all that was sent before. */
static struct directory_message
ask(int socket)
{
	struct directory_message answer;

	tell(socket, sound_question, sizeof(sound_question));
	answer = hear(socket);
	cr_assert(answer.kind == DIRECTORY_ANSWER && answer.nonce == sound_question.nonce);
	return answer;
}

Test(datagrams, only_sound_questions_are_answered_and_nothing_is_kept)
{
	struct bare *near = rig_open(NEAR, "");
	struct directory_message wrong[] = {sound_question, sound_question, sound_question};
	struct directory_message other = sound_question;
	struct directory_message answer;
	struct wharf_address address;
	int socket = open_socket(near, &address);

	wrong[0].magic[3]++;
	wrong[1].version++;
	wrong[2].kind = 3;
	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		wrong[i].nonce = i;
		tell(socket, wrong[i], sizeof(wrong[i]));
	}
	other.nonce++;
	tell(socket, other, 0);
	tell(socket, other, sizeof(other) - 1);
	tell(socket, other, sizeof(other) + 1);
	answer = ask(socket);
	cr_assert(answer.qpn == rig_queue(near)->qp.classic->qp_num && answer.lid == 0);
	SAME(answer.gid, near->address.ip, sizeof(answer.gid));
	rig_turn(near);
	cr_assert_eq(rig_queue(near)->neighbours.table.count, 0);
	close(socket);
}

Test(datagrams, only_the_true_answer_from_the_one_who_was_asked_is_believed)
{
	struct bare *near = rig_open(NEAR, "");
	struct bare *far = rig_open(FAR, "");
	struct wharf_address address;
	int bystander = open_socket(near, &address);
	int asked = open_socket(near, &address);
	struct route route = rig_route(near, address);
	struct directory_message answer;
	struct directory_message wrong[4];

	bare_send(near, &route, 10, 0);
	answer = hear(asked);
	cr_assert(answer.kind == DIRECTORY_QUESTION && answer.qpn == 0);
	answer.kind = DIRECTORY_ANSWER;
	answer.qpn = rig_queue(far)->qp.classic->qp_num;
	memcpy(answer.gid, address.ip, sizeof(answer.gid));
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		wrong[i] = answer;
	wrong[0].nonce++;
	wrong[1].gid[15]++;
	wrong[2].qpn = 1;
	wrong[3].lid = 7;
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		tell(asked, wrong[i], sizeof(answer));
	tell(asked, answer, sizeof(answer) - 1);
	tell(bystander, answer, sizeof(answer));
	ask(bystander);
	rig_turn(near);
	cr_assert(rig_queue(near)->waiting_count == 1 && rig_queue(near)->sends.posted == 0);

	/* It reaches that queue pair, whose port is not the one that it is for. */
	tell(asked, answer, sizeof(answer));
	AWAIT((rig_turn(near), rig_turn(far), far->queue->dropped[DROP_FOREIGN] == 1));
	/* The question is closed, so its nonce is worth nothing. */
	answer.qpn++;
	for (int i = 0; i < 2; i++, answer.nonce = 0)
		tell(asked, answer, sizeof(answer));
	ask(bystander);
	rig_turn(near);
	bare_send(near, &route, 10, 0);
	AWAIT((rig_turn(far), far->queue->dropped[DROP_FOREIGN] == 2));
	close(asked);
	close(bystander);
}

Test(datagrams, questions_back_off_and_what_waits_is_bounded)
{
	struct bare *near = rig_open(NEAR, "buffers=64");
	struct directory_message question;
	struct wharf_address address;
	int silent = open_socket(near, &address);
	struct route route = rig_route(near, address);
	uint64_t started = now_us();
	unsigned int count = 0;
	struct complaint complaint;

	for (int sent = 0; sent < 500 || now_us() < started + 300 * MILLISECOND_US; sent++)
		bare_send(near, &route, 10, 0);
	while (recv(silent, &question, sizeof(question), MSG_DONTWAIT) > 0)
		count++;
	cr_assert(count > 1 && count <= 9 + (now_us() - started) / (256 * MILLISECOND_US));
	cr_assert_eq(rig_queue(near)->waiting_count, WAITING_MAX);

	close(silent);
	AWAIT((bare_send(near, &route, 10, 0), rig_turn(near), near->complaint_count > 0));
	complaint = bare_await_complaint(near);
	cr_assert(complaint.cause == WHARF_CAUSE_REFUSED);
	cr_assert(wf_address_equal(&complaint.to, &address));
	cr_assert_eq(rig_queue(near)->waiting_count, 0);

	/* The VM has no route beyond its own link. */
	route = rig_route(near, address_of("198.19.0.1:7400"));
	bare_send(near, &route, 10, 0);
	cr_assert_eq(bare_await_complaint(near).cause, WHARF_CAUSE_UNREACHABLE);
}

/* Sends, as the core would again and again, until one arrives. */
static void
persist(const struct bare *from, const struct bare *to)
{
	struct route route = rig_route(from, to->address);
	struct rte_mbuf *packet;

	AWAIT((bare_send(from, &route, 10, 0), usleep(2000), rig_turn(from),
	       to->queue->ops->receive(to->queue, &packet, 1) == 1));
	do
		bare_release(to, packet);
	while (usleep(2000), to->queue->ops->receive(to->queue, &packet, 1) == 1);
}

Test(datagrams, a_restarted_neighbour_is_found_by_its_silence_or_its_voice)
{
	struct bare *near = rig_open(NEAR, "");
	struct bare *far = rig_open(FAR, "");
	struct route route;

	rig_deliver(near, far);
	rig_restart(far);
	persist(near, far);

	rig_restart(far);
	rig_settle(near);
	route = rig_route(far, near->address);
	bare_send(far, &route, 10, 0);
	AWAIT((rig_turn(far), !near->queue->ops->arm(near->queue)));
	bare_expect(near, 10, 0);
	/* That datagram alone has drawn a question, so the next one out is not lost. */
	AWAIT(!wf_ring_looks_empty(rig_queue(near)->news));
	rig_turn(near);
	rig_deliver(near, far);
}

Test(datagrams, the_table_is_bounded_and_strangers_cannot_push_peers_out)
{
	struct bare *near = rig_open(NEAR, "neighbours=4");
	const struct neighbours *neighbours = &rig_queue(near)->neighbours;
	struct rte_mbuf *packets[2];
	struct bare *far[6];

	for (size_t i = 0; i < RTE_DIM(far); i++) {
		far[i] = rig_open(FAR, "buffers=64");
		rig_deliver(near, far[i]);
		/* In use, and so kept. */
		rig_deliver(near, far[0]);
	}
	cr_assert_eq(neighbours->table.count, 4);
	for (uint16_t port = 1; port < 20; port++) {
		struct wharf_address stranger = far[0]->address;
		struct route route;

		stranger.port = port;
		route = bare_route(near, stranger);
		bare_send(near, &route, 10, 0);
	}
	cr_assert_eq(neighbours->table.count, 5);
	/* Neither has to wait for an answer. */
	for (size_t i = 0; i < RTE_DIM(far); i += 5) {
		struct route route = rig_route(near, far[i]->address);

		bare_send(near, &route, 10, i);
		bare_expect(far[i], 10, i);
	}

	/* A stranger is pushed out by the next datagram of the batch that needs its handle. */
	for (size_t i = 0; i < RTE_DIM(packets); i++) {
		struct route route = bare_route(near, far[1 + i]->address);

		if (i == 0) {
			bare_send(near, &route, 10, 0);
			bare_release(far[1], rig_take(near, far[1]));
		}
		packets[i] = bare_packet(near, &route, 10, i);
	}
	bare_transmit(near, packets, 2);
	cr_assert_not_null(neighbours->retired);
	bare_expect(far[1], 10, 0);
	bare_release(far[2], rig_take(near, far[2]));
	AWAIT((rig_turn(near), neighbours->retired == NULL));
}

Test(datagrams, a_queue_pair_that_fails_comes_back_with_its_number)
{
	struct bare *ends[] = {rig_open(NEAR, "buffers=64"), rig_open(FAR, "buffers=64,classic=1")};

	rig_deliver(ends[0], ends[1]);
	rig_deliver(ends[1], ends[0]);
	for (int round = 0; round < 6; round++) {
		struct bare *victim = ends[round % 2];
		struct bare *other = ends[1 - round % 2];
		struct verbs_queue *queue = rig_queue(victim);
		struct route route = rig_route(victim, other->address);
		uint64_t posted;

		rig_settle(victim);
		posted = queue->receives.posted;
		/* A send with a wrong key fails in the device, as one with no route does. */
		queue->chunks[0]->lkey ^= 1;
		bare_send(victim, &route, FULL, 0);
		queue->chunks[0]->lkey ^= 1;
		cr_assert(bare_is_ready(victim, PATIENCE_US / MILLISECOND_US));
		AWAIT((rig_turn(victim), queue->receives.done >= posted && !queue->broken));
		rig_deliver(other, victim);
		exchange_bursts(victim, other);
	}
}

Test(datagrams, a_sleeper_is_woken_by_each_thing_that_it_must_see)
{
	struct bare *near = rig_open(NEAR, "");
	struct bare *far = rig_open(FAR, "");
	struct route route = rig_route(near, far->address);

	rig_settle(near);
	rig_settle(far);
	/* An answer. */
	bare_send(near, &route, 10, 0);
	cr_assert(bare_is_ready(near, PATIENCE_US / MILLISECOND_US));
	cr_assert_not(near->queue->ops->arm(near->queue));
	rig_turn(near);
	for (uint64_t seed = 0; seed < 3; seed++) {
		cr_assert(bare_is_ready(far, PATIENCE_US / MILLISECOND_US));
		/* A thread that arms, and then does not look, leaves it ready for another. */
		for (int i = 0; i < 2; i++)
			cr_assert(!far->queue->ops->arm(far->queue) && bare_is_ready(far, 0));
		bare_expect(far, 10, seed);
		rig_settle(far);
		bare_send(near, &route, 10, seed + 1);
	}
}
