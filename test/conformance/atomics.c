/* Atomics: what each computes, that it does so once and atomically, and what a target refuses. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "fixture.h"

#define SAMPLES	    8
#define GUARD_BYTES 16
#define OPS	    WHARF_ATOMIC_MASKED_SWAP

SUITE(atomics);

/* The model is C's own arithmetic on each type: `v` is the value, `o` and `c` the other two. */

#define BECOMES(op, result)                                                                        \
	case WHARF_ATOMIC_##op:                                                                    \
		v = (result);                                                                      \
		break;
#define WRAPS(op, name) BECOMES(op, ((void)__builtin_##name##_overflow(v, o, &v), v))

#define ANY_CASES                                                                                  \
	BECOMES(READ, old)                                                                         \
	BECOMES(SWAP, o)                                                                           \
	BECOMES(LOGICAL_AND, v != 0 && o != 0)                                                     \
	BECOMES(LOGICAL_OR, v != 0 || o != 0)                                                      \
	BECOMES(LOGICAL_XOR, (v != 0) != (o != 0))                                                 \
	BECOMES(COMPARE_SWAP, c == v ? o : v)                                                      \
	BECOMES(SWAP_IF_NE, c != v ? o : v)
#define ORDERED_CASES                                                                              \
	BECOMES(MIN, o < v ? o : v)                                                                \
	BECOMES(MAX, o > v ? o : v)                                                                \
	BECOMES(SWAP_IF_LE, c <= v ? o : v)                                                        \
	BECOMES(SWAP_IF_LT, c < v ? o : v)                                                         \
	BECOMES(SWAP_IF_GE, c >= v ? o : v)                                                        \
	BECOMES(SWAP_IF_GT, c > v ? o : v)
#define COMPLEX_CASES                                                                              \
	ANY_CASES                                                                                  \
	BECOMES(ADD, v + o)                                                                        \
	BECOMES(SUBTRACT, v - o)                                                                   \
	BECOMES(MULTIPLY, (v) * (o))
#define REAL_CASES COMPLEX_CASES ORDERED_CASES
#define INTEGER_CASES                                                                              \
	ANY_CASES                                                                                  \
	ORDERED_CASES                                                                              \
	WRAPS(ADD, add)                                                                            \
	WRAPS(SUBTRACT, sub)                                                                       \
	WRAPS(MULTIPLY, mul)                                                                       \
	BECOMES(AND, (v) & (o))                                                                    \
	BECOMES(OR, v | o)                                                                         \
	BECOMES(XOR, v ^ o)                                                                        \
	BECOMES(MASKED_SWAP, (o & c) | (v & ~c))

#define TOP_BIT(T) ((unsigned __int128)1 << (8 * sizeof(T) - 1))

/* NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type. */
#define INTEGER_SAMPLES(T)                                                                         \
	0, 1, (T)-1, 100, (T)TOP_BIT(T), (T)(TOP_BIT(T) - 1), (T)(TOP_BIT(T) / 2 + 1),             \
		(T)(~(unsigned __int128)0 / 7)
#define REAL_SAMPLES(T) 0, -0.0, 1, (T)0.1, -2.25, (T)3e38, INFINITY, NAN
/* Their sums and products are exact, however they are worked out. */
#define COMPLEX_SAMPLES(T) 0, -0.0, 1, I, 1 + I, 1 - 2 * I, -2.5 + I, 1024 - 0.25 * I

/* Defines a type's samples, and a function that is false if the type has no such operation. */
#define MODEL(name, T, family)                                                                     \
	static const T name##_samples[SAMPLES] = {family##_SAMPLES(T)};                            \
                                                                                                   \
	static bool name##_model(uint32_t op, const size_t picks[3], void *result)                 \
	{                                                                                          \
		const T old = name##_samples[picks[0]];                                            \
		const T o = name##_samples[picks[1]];                                              \
		const T c = name##_samples[picks[2]];                                              \
		T v = old;                                                                         \
                                                                                                   \
		switch (op) {                                                                      \
			family##_CASES;                                                            \
		default:                                                                           \
			return false;                                                              \
		}                                                                                  \
		memcpy(result, &v, sizeof(v));                                                     \
		return true;                                                                       \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define EACH_TYPE(X)                                                                               \
	X(INT8, int8_t, INTEGER)                                                                   \
	X(UINT8, uint8_t, INTEGER)                                                                 \
	X(INT16, int16_t, INTEGER)                                                                 \
	X(UINT16, uint16_t, INTEGER)                                                               \
	X(INT32, int32_t, INTEGER)                                                                 \
	X(UINT32, uint32_t, INTEGER)                                                               \
	X(INT64, int64_t, INTEGER)                                                                 \
	X(UINT64, uint64_t, INTEGER)                                                               \
	X(INT128, __int128, INTEGER)                                                               \
	X(UINT128, unsigned __int128, INTEGER)                                                     \
	X(FLOAT, float, REAL)                                                                      \
	X(DOUBLE, double, REAL)                                                                    \
	X(FLOAT_COMPLEX, float complex, COMPLEX)                                                   \
	X(DOUBLE_COMPLEX, double complex, COMPLEX)

EACH_TYPE(MODEL)

#define ROW(name, T, family) {WHARF_TYPE_##name, sizeof(T), name##_samples, name##_model},

static const struct type {
	uint32_t type;
	size_t size;
	const void *samples;
	bool (*model)(uint32_t op, const size_t picks[3], void *result);
} types[] = {EACH_TYPE(ROW)};

/* One request, and what must come of it. */
struct trial {
	struct job *job;
	uint8_t *memory;
	uint8_t *before;
	uint8_t *after;
};

/* Any 64 elements in a row have every pair of old value and operand, and of old and compare. */
static struct trial
start_trial(const struct type *type, uint32_t op, size_t count, bool fetch, uint8_t *memory,
	    struct wharf_remote remote)
{
	static size_t next;
	size_t length = count * type->size;
	struct trial trial = {.memory = memory, .before = blank(length), .after = blank(length)};
	/* Local memory needs no alignment. */
	uint8_t *arrays[] = {trial.before, blank(length + 1) + 1, blank(length + 1) + 1};

	for (size_t at = 0; at < length; at += type->size, next++) {
		size_t picks[] = {next % SAMPLES, next / SAMPLES % SAMPLES,
				  (next / SAMPLES + 3) % SAMPLES};

		for (size_t i = 0; i < RTE_DIM(arrays); i++)
			memcpy(arrays[i] + at, (const char *)type->samples + picks[i] * type->size,
			       type->size);
		type->model(op, picks, trial.after + at);
	}
	memcpy(memory, trial.before, length);
	trial.job =
		ASK(client, ATOMIC, .buffer = fetch ? blank(length + 2) + 1 : NULL,
		    .length = length, .remote = remote,
		    .atomic = {op == WHARF_ATOMIC_READ ? NULL : arrays[1],
			       op < WHARF_ATOMIC_COMPARE_SWAP ? NULL : arrays[2], op, type->type});
	/* They were copied by the post. */
	memset(arrays[1], BLANK, length);
	memset(arrays[2], BLANK, length);
	return trial;
}

static void
check_trial(const struct trial *trial)
{
	const struct wharf_request *request = &trial->job->request;
	const uint8_t *old = request->buffer;

	SUCCEEDS(trial->job);
	cr_assert(memcmp(trial->memory, trial->after, request->length) == 0,
		  "operation %u on %zu bytes of type %u went wrong", request->atomic.op,
		  (size_t)request->length, request->atomic.type);
	UNTOUCHED(trial->memory - GUARD_BYTES, GUARD_BYTES);
	UNTOUCHED(trial->memory + request->length, GUARD_BYTES);
	if (old != NULL) {
		SAME(old, trial->before, request->length);
		UNTOUCHED(old - 1, 1);
		UNTOUCHED(old + request->length, 1);
	}
}

static void
check_type(const struct type *type)
{
	const size_t most = WHARF_ATOMIC_BYTES_MAX / type->size;
	/* The first, fetching, and the last, not fetching, take several packets. */
	const size_t counts[] = {most, 1, 1, 7, 70, most / 2 + 1};
	const size_t room = OPS * 4 * WHARF_ATOMIC_BYTES_MAX;
	uint8_t *memory = blank(room);
	struct wharf_remote remote = side_share(server, memory, room, WHARF_ACCESS_ATOMIC);
	struct trial trials[OPS * RTE_DIM(counts)];
	size_t offset = GUARD_BYTES;
	size_t started = 0;

	for (uint32_t op = 1; op <= OPS; op++) {
		size_t size = 0;

		if (!type->model(op, (size_t[3]){0}, blank(type->size))) {
			REFUSED(wharf_atomic_query(op, type->type, &size), EOPNOTSUPP, "no atomic");
			continue;
		}
		cr_assert_eq((size_t)OK(wharf_atomic_query(op, type->type, &size)), most);
		cr_assert_eq(size, type->size);
		for (size_t i = 0; i < RTE_DIM(counts); i++) {
			trials[started++] = start_trial(
				type, op, counts[i], i % 2 == 0 || op == WHARF_ATOMIC_READ,
				memory + offset, remote_plus(remote, offset));
			offset += counts[i] * size + GUARD_BYTES;
		}
	}
	for (size_t i = 0; i < started; i++)
		check_trial(&trials[i]);
}

Test(atomics, every_operation_on_every_type)
{
	START();
	for (size_t i = 0; i < RTE_DIM(types); i++)
		check_type(&types[i]);
}

static struct job *
post_add(void *old, size_t length, uint32_t type, const void *operand, struct wharf_remote remote)
{
	return ASK(client, ATOMIC, .buffer = old, .length = length, .remote = remote,
		   .atomic = {.operand = operand, .op = WHARF_ATOMIC_ADD, .type = type});
}

Test(atomics, each_counts_once_and_has_its_result_when_it_completes)
{
	enum {
		WORDS = WHARF_ATOMIC_BYTES_MAX / sizeof(uint64_t),
		REQUESTS = 900
	};
	uint64_t *counters = zeroed(WHARF_ATOMIC_BYTES_MAX);
	uint64_t *expected[REQUESTS];
	struct job *jobs[REQUESTS];
	uint64_t model[WORDS] = {0};
	uint64_t ones[WORDS];
	struct wharf_remote remote;

	START(.client_keys = network_is_damaged() ? NULL : "loss=5%,dup=10%,reorder=10%,seed=3");
	remote = side_share(server, counters, sizeof(model), WHARF_ACCESS_ATOMIC);
	for (size_t i = 0; i < WORDS; i++)
		ones[i] = 1;
	for (size_t i = 0; i < REQUESTS; i++) {
		size_t words = i % 5 == 0 ? WORDS : 1;
		size_t length = words * sizeof(uint64_t);

		expected[i] = memcpy(blank(length), model, length);
		jobs[i] = post_add(i % 7 == 0 ? NULL : blank(length), length, WHARF_TYPE_UINT64,
				   ones, remote);
		while (words-- > 0)
			model[words]++;
	}
	/* Each result is looked at in the very turn that brings its completion. */
	for (unsigned int left = REQUESTS; left > 0;) {
		EVENTUALLY(client->pending < left);
		for (size_t i = 0; i < REQUESTS; i++) {
			if (jobs[i] == NULL || !jobs[i]->done)
				continue;
			SUCCEEDS(jobs[i]);
			if (jobs[i]->request.buffer != NULL)
				SAME(jobs[i]->request.buffer, expected[i], jobs[i]->length);
			jobs[i] = NULL;
			left--;
		}
	}
	sides_run_for(A_WHILE_US);
	SAME(counters, model, sizeof(model));
}

/* Long enough that the target is mostly in mid-element, even when the two share a core. */
#define LANES 128

struct lanes {
	unsigned __int128 wide[LANES];
	double real[LANES];
	uint32_t half[LANES];
	uint8_t byte[LANES];
	uint64_t word;
};

struct race {
	struct lanes lanes;
	atomic_uint_fast64_t rounds;
	atomic_bool stop;
};

/* Each addition changes both halves of a wide lane, so a torn one shows. */
static void
add_locally(struct lanes *lanes, uint64_t times)
{
	const unsigned __int128 step = (unsigned __int128)1 << 64 | UINT64_MAX / 3;

	for (size_t i = 0; i < LANES; i++) {
		double old = 0;

		__atomic_fetch_add(&lanes->wide[i], times * step, __ATOMIC_RELAXED);
		__atomic_fetch_add(&lanes->half[i], times, __ATOMIC_RELAXED);
		__atomic_fetch_add(&lanes->byte[i], times, __ATOMIC_RELAXED);
		__atomic_fetch_add(&lanes->word, times, __ATOMIC_RELAXED);
		while (!__atomic_compare_exchange(&lanes->real[i], &old,
						  &(double){old + (double)times}, false,
						  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			continue;
	}
}

static void *
keep_adding(void *argument)
{
	struct race *race = argument;

	/* Each waking is a chance to cut in on the target. */
	for (; !race->stop; usleep(1)) {
		add_locally(&race->lanes, 1);
		race->rounds++;
	}
	return NULL;
}

#define ADD_TO(field, type)                                                                        \
	post_add(NULL, sizeof(steps->field), WHARF_TYPE_##type, &steps->field,                     \
		 remote_plus(remote, offsetof(struct lanes, field)))

Test(atomics, lose_nothing_to_the_targets_own)
{
	struct race *race = zeroed(sizeof(*race));
	struct lanes *steps = zeroed(sizeof(*steps));
	struct lanes *expected = zeroed(sizeof(*expected));
	struct wharf_remote remote;
	uint64_t rounds;
	pthread_t thread;

	START();
	remote = side_share(server, &race->lanes, sizeof(race->lanes), WHARF_ACCESS_ATOMIC);
	add_locally(steps, 1);
	cr_assert_eq(pthread_create(&thread, NULL, keep_adding, race), 0);
	for (rounds = 0; rounds < 500 || race->rounds < 200; rounds++) {
		ADD_TO(wide, UINT128);
		ADD_TO(real, DOUBLE);
		ADD_TO(half, INT32);
		ADD_TO(byte, UINT8);
		ADD_TO(word, UINT64);
	}
	EVENTUALLY(client->pending == 0);
	race->stop = true;
	pthread_join(thread, NULL);
	add_locally(expected, rounds + race->rounds);
	SAME(&race->lanes, expected, sizeof(*expected));
}

static void
check_refusal(struct wharf_remote remote, size_t length, uint32_t type, enum wharf_cause cause)
{
	uint8_t *old = blank(length);
	struct job *jobs[] = {post_add(old, length, type, noise(length), remote),
			      post_add(NULL, length, type, noise(length), remote)};

	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		cr_assert_eq(ENDS(jobs[i], REMOTE_ACCESS).cause, cause);
		cr_assert_eq(jobs[i]->completion.effect, WHARF_EFFECT_NONE);
	}
	UNTOUCHED(old, length);
}

Test(atomics, refused_ones_have_their_cause_and_touch_nothing)
{
	const size_t size = 2 * WHARF_ATOMIC_BYTES_MAX;
	uint8_t *memory = blank(size);
	struct wharf_remote open;
	struct wharf_remote plain;
	struct wharf_remote askew;

	START();
	open = side_share(server, memory, size, WHARF_ACCESS_ATOMIC);
	plain = side_share(server, memory, size, READ_WRITE | WHARF_ACCESS_INVALIDATE);
	/* Its offsets are aligned, which is all that the sender can see, and its memory is not. */
	askew = side_share(server, memory + 8, size - 8, WHARF_ACCESS_ATOMIC);
	for (size_t length = 16; length <= WHARF_ATOMIC_BYTES_MAX; length *= 16) {
		const uint32_t type = WHARF_TYPE_UINT64;

		check_refusal((struct wharf_remote){~open.key, open.token, 0}, length, type,
			      WHARF_CAUSE_KEY);
		check_refusal((struct wharf_remote){open.key, ~open.token, 0}, length, type,
			      WHARF_CAUSE_TOKEN);
		check_refusal(plain, length, type, WHARF_CAUSE_RIGHTS);
		check_refusal(remote_plus(open, size - length + 8), length, type,
			      WHARF_CAUSE_BOUNDS);
		check_refusal(remote_plus(open, UINT64_MAX - 7), length, type, WHARF_CAUSE_BOUNDS);
		check_refusal(askew, length, WHARF_TYPE_UINT128, WHARF_CAUSE_ALIGNMENT);
	}
	check_refusal(side_share(server, memory + 1, 2, WHARF_ACCESS_ATOMIC), 2, WHARF_TYPE_INT16,
		      WHARF_CAUSE_ALIGNMENT);
	cr_assert_eq(ENDS(post_write(client, noise(8), 8, open), REMOTE_ACCESS).cause,
		     WHARF_CAUSE_RIGHTS);
	cr_assert_eq(ENDS(post_read(client, blank(8), 8, open), REMOTE_ACCESS).cause,
		     WHARF_CAUSE_RIGHTS);
	SUCCEEDS(post_add(NULL, 8, WHARF_TYPE_UINT64, zeroed(8), askew));
	UNTOUCHED(memory, size);
}

Test(atomics, result_may_be_in_pieces)
{
	const size_t size = WHARF_ATOMIC_BYTES_MAX;
	uint8_t *memory = noise(size);
	uint8_t *before = memcpy(blank(size), memory, size);
	uint8_t *operand = noise(size);
	/* They part within an element, and the last spans packets. */
	const struct iovec pieces[] = {{blank(3), 3}, {NULL, 0}, {blank(size - 3), size - 3}};
	struct wharf_remote remote;

	START();
	remote = side_share(server, memory, size, WHARF_ACCESS_ATOMIC);
	SUCCEEDS(ASK(client, ATOMIC, .pieces = pieces, .piece_count = RTE_DIM(pieces),
		     .remote = remote,
		     .atomic = {operand, NULL, WHARF_ATOMIC_SWAP, WHARF_TYPE_UINT64}));
	SAME(pieces[0].iov_base, before, 3);
	SAME(pieces[2].iov_base, before + 3, size - 3);
	SAME(memory, operand, size);
}

Test(atomics, one_line_calls_add_and_swap)
{
	uint64_t *word = zeroed(sizeof(*word));
	struct wharf_remote remote;
	uint64_t old[3];
	struct wharf_completion done;

	START();
	remote = side_share(server, word, sizeof(*word), WHARF_ACCESS_ATOMIC);
	/* These have no job, so the fixture must not see their completions. */
	client->frozen = true;
	OK(wharf_fetch_add(client->endpoint, client->peer, NULL, 5, remote, word));
	OK(wharf_fetch_add(client->endpoint, client->peer, &old[0], 2, remote, word));
	OK(wharf_compare_swap(client->endpoint, client->peer, &old[1], 6, 100, remote, word));
	OK(wharf_compare_swap(client->endpoint, client->peer, &old[2], 7, 9, remote, word));
	for (int i = 0; i < 4; i++) {
		EVENTUALLY(OK(wharf_cq_poll(client->cq, &done, 1)) == 1);
		cr_assert(done.status == WHARF_STATUS_OK && done.context == word);
	}
	SAME(old, ((uint64_t[]){5, 7, 7}), sizeof(old));
	cr_assert_eq(*word, 9);
}
