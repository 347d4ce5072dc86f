/* Atomic operations, against a model. */
#include "arithmetic.h"
#include "posts.h"

/* Every choice of a target, an operand and a value to compare. */
#define COUNT ((size_t)ARITHMETIC_SAMPLES * ARITHMETIC_SAMPLES * ARITHMETIC_SAMPLES)
#define ROOM  (COUNT * 16)

SUITE(atomics);

struct request {
	uint64_t family; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
	enum fi_datatype type;
	enum fi_op op;
	size_t count;
	uint64_t key;
};

static _Alignas(16) uint8_t memory[ROOM];
static uint8_t operands[ROOM];
static uint8_t compares[ROOM];
static uint8_t results[ROOM];

static ssize_t
post_plain(struct request r)
{
	const void *in = r.op == FI_ATOMIC_READ ? NULL : operands;

	if (r.family == 0)
		return fi_atomic(client->ep, in, r.count, NULL, client->peer, 0, r.key, r.type,
				 r.op, client);
	if (r.family == FI_FETCH_ATOMIC)
		return fi_fetch_atomic(client->ep, in, r.count, NULL, results, NULL, client->peer,
				       0, r.key, r.type, r.op, client);
	return fi_compare_atomic(client->ep, in, r.count, NULL, compares, NULL, results, NULL,
				 client->peer, 0, r.key, r.type, r.op, client);
}

/* Each list is cut at a different element. */
static ssize_t
post_lists(struct request r, enum form form)
{
	const size_t size = arithmetic_size(r.type);
	const struct fi_ioc in[] = {{operands, 1}, {operands + size, r.count - 1}};
	const struct fi_ioc tests[] = {{compares, 2}, {compares + 2 * size, r.count - 2}};
	struct fi_ioc out[] = {{results, 3}, {results + 3 * size, r.count - 3}};
	const struct fi_rma_ioc range = {0, r.count, r.key};
	const fi_addr_t to = client->peer;
	const struct fi_msg_atomic message = {in, NULL, 2, to, &range, 1, r.type, r.op, client, 0};
	struct fid_ep *ep = client->ep;

	if (r.family == 0)
		return form == MESSAGE ?
			       fi_atomicmsg(ep, &message, 0) :
			       fi_atomicv(ep, in, NULL, 2, to, 0, r.key, r.type, r.op, client);
	if (r.family == FI_FETCH_ATOMIC)
		return form == MESSAGE ? fi_fetch_atomicmsg(ep, &message, out, NULL, 2, 0) :
					 fi_fetch_atomicv(ep, in, NULL, 2, out, NULL, 2, to, 0,
							  r.key, r.type, r.op, client);
	return form == MESSAGE ?
		       fi_compare_atomicmsg(ep, &message, tests, NULL, 2, out, NULL, 2, 0) :
		       fi_compare_atomicv(ep, in, NULL, 2, tests, NULL, 2, out, NULL, 2, to, 0,
					  r.key, r.type, r.op, client);
}

static void
compare_with_the_model(struct request r, enum form form)
{
	const size_t size = arithmetic_size(r.type);
	uint8_t model[ROOM];

	memset(memory, BLANK, ROOM);
	memset(results, BLANK, ROOM);
	for (size_t i = 0; i < COUNT; i++) {
		arithmetic_sample(r.type, i, memory + i * size);
		arithmetic_sample(r.type, i / ARITHMETIC_SAMPLES, operands + i * size);
		arithmetic_sample(r.type, i / ARITHMETIC_SAMPLES / ARITHMETIC_SAMPLES,
				  compares + i * size);
	}
	memcpy(model, memory, ROOM);
	POST(form == PLAIN ? post_plain(r) : post_lists(r, form));
	ENTRY(client->sent, client, FI_ATOMIC | (r.family == 0 ? FI_WRITE : FI_READ));
	if (r.family != 0)
		SAME(results, model, COUNT * size);
	for (size_t at = 0; at < COUNT * size; at += size) {
		arithmetic_apply(r.type, r.op, model + at, operands + at, compares + at);
		CHECK(arithmetic_equal(r.type, memory + at, model + at),
		      "element %zu of datatype %d is wrong after operation %d", at / size, r.type,
		      r.op);
	}
	UNTOUCHED(memory + COUNT * size, ROOM - COUNT * size);
	UNTOUCHED(results + COUNT * size, ROOM - COUNT * size);
}

static bool
is_claimed(struct request r)
{
	typeof(fi_atomicvalid) *valid = r.family == 0		    ? fi_atomicvalid :
					r.family == FI_FETCH_ATOMIC ? fi_fetch_atomicvalid :
								      fi_compare_atomicvalid;
	const bool in_family = (r.op >= FI_CSWAP) == (r.family == FI_COMPARE_ATOMIC) &&
			       (r.op != FI_ATOMIC_READ || r.family != 0);
	struct fi_atomic_attr limits;
	const int answer = fi_query_atomic(client->domain, r.type, r.op, &limits, r.family);
	size_t count;

	CHECK((answer == 0) == (in_family && arithmetic_has(r.type, r.op)),
	      "the query of datatype %d and operation %d gave %d", r.type, r.op, answer);
	GIVES(valid(client->ep, r.type, r.op, &count), answer);
	if (answer == 0)
		cr_assert(limits.size == arithmetic_size(r.type) && limits.count == count &&
			  count >= COUNT);
	return answer == 0;
}

Test(atomics, all_that_is_claimed_does_what_the_manual_says_and_the_rest_is_refused)
{
	static const uint64_t families[] = {0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};
	struct request r = {.count = COUNT};

	START();
	r.key = side_share(server, memory, ROOM, READ_WRITE);
	for (size_t i = 0; i < RTE_DIM(families); i++) {
		r.family = families[i];
		for (r.type = FI_INT8; r.type <= FI_UINT128; r.type++) {
			for (r.op = FI_MIN; r.op < FI_ATOMIC_OP_LAST; r.op++) {
				if (is_claimed(r))
					compare_with_the_model(r, (r.type + r.op) % WITH_DATA);
				else
					GIVES(post_plain(r), -FI_EOPNOTSUPP);
			}
		}
	}
}

Test(atomics, count_has_the_limit_that_the_query_gives)
{
	struct fi_atomic_attr limits;
	uint64_t *target;
	uint64_t *ones;
	uint64_t key;

	START(.type = FI_EP_MSG);
	FAILS(fi_query_atomic(client->domain, FI_UINT64, FI_SUM, &limits,
			      FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC));
	FAILS(fi_query_atomic(client->domain, FI_UINT64, FI_SUM, &limits, FI_TAGGED));
	FAILS(fi_query_atomic(client->domain, FI_VOID, FI_SUM, &limits, 0));
	FAILS(fi_query_atomic(client->domain, FI_UINT64, FI_NOOP, &limits, 0));
	WORKS(fi_query_atomic(client->domain, FI_UINT64, FI_SUM, &limits, 0));
	target = zeroed(8 * (limits.count + 1));
	ones = (uint64_t *)noise(8 * (limits.count + 1));
	key = side_share(server, target, 8 * (limits.count + 1), READ_WRITE);
	GIVES(fi_atomic(client->ep, ones, limits.count + 1, NULL, 0, 0, key, FI_UINT64, FI_SUM,
			NULL),
	      -FI_EMSGSIZE);
	/* Its bytes would overflow, to 8. */
	FAILS(fi_atomic(client->ep, ones, SIZE_MAX / 8 + 2, NULL, 0, 0, key, FI_UINT64, FI_SUM,
			NULL));
	POST(fi_atomic(client->ep, ones, limits.count, NULL, 0, 0, key, FI_UINT64, FI_SUM, ones));
	ENTRY(client->sent, ones);
	SAME(target, ones, 8 * limits.count);
}

Test(atomics, injected_sums_count_once_each_under_loss)
{
	uint64_t operand;
	uint64_t total;
	const struct fi_ioc part = {&operand, 1};
	struct fi_rma_ioc range = {8, 1, 0};
	struct fi_msg_atomic message = {&part, NULL, 1, 0, &range, 1, FI_UINT64, FI_SUM, &total, 0};

	set_parameter("DEV", LOOPBACK ",loss=10%,dup=10%,seed=1");
	START(.order = FI_ORDER_RAW);
	range.key = side_share(server, memory, ROOM, READ_WRITE);
	message.addr = client->peer;
	for (operand = 1; operand < 100; operand++)
		POST(fi_inject_atomic(client->ep, &operand, 1, client->peer, 8, range.key,
				      FI_UINT64, FI_SUM));
	POST(fi_atomicmsg(client->ep, &message, FI_INJECT));
	operand = 0;
	ENTRY(client->sent, &total, FI_ATOMIC | FI_WRITE);
	POST(fi_fetch_atomic(client->ep, NULL, 1, NULL, &total, NULL, client->peer, 8, range.key,
			     FI_UINT64, FI_ATOMIC_READ, &total));
	ENTRY(client->sent, &total, FI_ATOMIC | FI_READ);
	GIVES(total, 5050);
}

static int
outcome(uint64_t family, enum fi_op op, uint64_t access)
{
	const struct request r = {family, FI_UINT8, op, 1,
				  side_share(server, memory, ROOM, access)};
	int error;

	memory[0] = compares[0] = 1;
	operands[0] = results[0] = 2;
	POST(post_plain(r));
	error = NEXT(client->sent).error;
	cr_assert(error == 0 || (memory[0] == 1 && results[0] == 2));
	return error;
}

Test(atomics, need_the_rights_to_read_what_they_fetch_and_write_what_they_change)
{
	START();
	WORKS(outcome(0, FI_SUM, FI_REMOTE_WRITE));
	WORKS(outcome(FI_FETCH_ATOMIC, FI_ATOMIC_READ, FI_REMOTE_READ));
	GIVES(outcome(0, FI_SUM, FI_REMOTE_READ), FI_EACCES);
	GIVES(outcome(FI_FETCH_ATOMIC, FI_SUM, FI_REMOTE_READ), FI_EACCES);
	GIVES(outcome(FI_COMPARE_ATOMIC, FI_CSWAP, FI_REMOTE_READ), FI_EACCES);
	GIVES(outcome(FI_FETCH_ATOMIC, FI_ATOMIC_READ, FI_REMOTE_WRITE), FI_EACCES);
	GIVES(outcome(FI_FETCH_ATOMIC, FI_SUM, FI_REMOTE_WRITE), FI_EACCES);
}

Test(atomics, inject_flag_frees_what_is_compared_too)
{
	uint32_t operand = 7;
	uint32_t compare = 0;
	uint32_t result = 1;
	struct fi_rma_ioc range = {0, 1, 0};
	struct fi_msg_atomic message = {&(struct fi_ioc){&operand, 1},
					NULL,
					1,
					0,
					&range,
					1,
					FI_UINT32,
					FI_CSWAP,
					&result,
					0};

	START();
	range.key = side_share(server, memory, ROOM, READ_WRITE);
	message.addr = client->peer;
	POST(fi_compare_atomicmsg(client->ep, &message, &(struct fi_ioc){&compare, 1}, NULL, 1,
				  &(struct fi_ioc){&result, 1}, NULL, 1, FI_INJECT));
	operand = compare = 9;
	ENTRY(client->sent, &result);
	GIVES(result, 0);
	SAME(memory, &(uint32_t){7}, sizeof(operand));
}
