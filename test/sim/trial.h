/* What every seeded run has, whatever its model: a network, chance, a trace and a way to fail. */
#ifndef TEST_SIM_TRIAL_H
#define TEST_SIM_TRIAL_H

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <wharf/wharf.h>

#include "base/clock.h"
#include "base/random.h"
#include "sim/sim.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

#define LONGEST_BUFFER (5 * MIB)
#define NOISE_SALTS    (64 * KIB)

#define TRIAL_NETWORK "trial"
/* The start of a string that opens a device on it. */
#define TRIAL_DEVICE "sim,net=" TRIAL_NETWORK

/* Visits the first `count` elements of an array. */
#define ARRAY_EACH(item, array, count)                                                             \
	for (__typeof__((array) + 0)(item) = (array); (count) > 0 && (item) < (array) + (count);   \
	     (item)++)

/* Numbers what the model does and sees, as much happens in one nanosecond. 0 is "not yet". */
typedef uint64_t moment_t;

/* What a model's seeds have reached. Each model has its own. */
struct coverage;

struct trial {
	struct sim_network *network;
	uint64_t chance;
	uint64_t digest;
	bool is_tracing;
	bool traces_packets;
};

/* A process runs one at a time. */
extern struct trial trial;

/* Random bytes, the same in every run. Whatever is sent is cut from them. */
extern uint8_t noise[LONGEST_BUFFER + NOISE_SALTS];

/* trial.c */

/* From WHARF_SIM_SEED and WHARF_SIM_SEEDS. */
uint64_t first_seed(void);
uint64_t seed_count(uint64_t usual);
/* Makes the network. `command` runs this seed again, given WHARF_SIM_SEED. */
void trial_begin(uint64_t seed, const char *command);
/* Returns the digest. */
uint64_t trial_end(void);
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Always the same, so that a seed's packets are. */
const char *key_file(void);
/* Fails the test if the count is 0. */
void expect_reached(uint64_t count, const char *name);
/* Fails the test unless each of the first seeds gives the same digest twice. */
void expect_replays(uint64_t (*run)(uint64_t seed, struct coverage *coverage),
		    struct coverage *coverage, size_t seeds);

/* report.c */

/* Until report_end(), a failed check, a crash or a hang prints how to replay this seed. */
void report_begin(uint64_t seed, const char *command);
void report_end(void);
_Noreturn void violation(const char *check, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define CHECK(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
#define MUST(call)	      CHECK((call) >= 0, "call", "%s: %s", #call, wharf_error())

static inline uint64_t
now_ns(void)
{
	return wf_sim_now_ns(trial.network);
}

static inline void
digest(uint64_t value)
{
	trial.digest = wf_mix(trial.digest ^ value) + 1;
}

/* No expression draws twice: compilers evaluate in different orders, and a seed must not care. */

static inline bool
chance(double probability)
{
	return wf_random_chance(&trial.chance, probability);
}

static inline uint64_t
between(uint64_t least, uint64_t most)
{
	return least + wf_random(&trial.chance) % (most - least + 1);
}

/* As between(), but each power of two is as likely as the next. */
static inline uint64_t
scaled(uint64_t least, uint64_t most)
{
	uint64_t top = most >> between(0, rte_fls_u64(most / (least + 1) | 1) - 1);

	return between(top / 2 > least ? top / 2 : least, top);
}

#define ONE_OF(array, count) (&(array)[between(0, (count)-1)])

/* The length of the next of `parts` parts, which is now and then none. */
static inline uint64_t
next_part(uint64_t left, uint32_t parts)
{
	return parts == 1 ? left : between(0, 2 * left / parts);
}

/* Zero, or one time in `odds` a chance between 0.1% and `most`. */
static inline double
level(unsigned int odds, double most)
{
	return between(1, odds) == 1 ? (double)scaled(1, (uint64_t)(most * 1000)) / 1000 : 0;
}

/* The usual value, or now and then one that is likely to be reached. */
static inline uint64_t
limit(uint64_t usual, uint64_t least, uint64_t most)
{
	return chance(0.35) ? scaled(least, most) : usual;
}

#endif
