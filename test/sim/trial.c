#include "trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <criterion/criterion.h>

struct trial trial;
uint8_t noise[LONGEST_BUFFER + NOISE_SALTS];

__attribute__((constructor)) static void
make_noise(void)
{
	uint64_t state = 0;

	for (size_t at = 0; at < sizeof(noise); at += sizeof(uint64_t)) {
		uint64_t word = wf_random(&state);

		memcpy(noise + at, &word, sizeof(word));
	}
}

static uint64_t
setting(const char *name, uint64_t usual)
{
	const char *text = getenv(name);
	uint64_t value;
	char *end;

	if (text == NULL)
		return usual;
	value = strtoull(text, &end, 10);
	cr_assert(value > 0 && *text != '-' && *end == '\0',
		  "%s is \"%s\": set it to a whole number from 1 up", name, text);
	return value;
}

uint64_t
first_seed(void)
{
	return setting("WHARF_SIM_SEED", 1);
}

uint64_t
seed_count(uint64_t usual)
{
	return setting("WHARF_SIM_SEEDS", getenv("WHARF_SIM_SEED") ? 1 : usual);
}

void
trial_begin(uint64_t seed, const char *command)
{
	const char *tracing = getenv("WHARF_SIM_TRACE");

	trial = (struct trial){.chance = wf_mix(seed), .is_tracing = tracing != NULL};
	trial.traces_packets = tracing != NULL && strcmp(tracing, "packets") == 0;
	report_begin(seed, command);
	MUST(wf_sim_create(TRIAL_NETWORK, seed, &trial.network));
}

uint64_t
trial_end(void)
{
	wf_sim_destroy(trial.network);
	report_end();
	return trial.digest;
}

void *
allocate(size_t count, size_t size)
{
	void *memory = calloc(count + (count == 0), size);

	CHECK(memory != NULL, "call", "the simulator is out of memory");
	return memory;
}

void
trace(const char *format, ...)
{
	va_list arguments;

	if (!trial.is_tracing)
		return;
	fprintf(stderr, "%12.6f ", (double)now_ns() / SECOND);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

const char *
key_file(void)
{
	static const char key[] =
		"wharf-key-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f546aac5f";
	static char path[32];

	if (path[0] == '\0') {
		int file = memfd_create("key", 0);

		CHECK(file >= 0 && fchmod(file, 0600) == 0 && dprintf(file, "%s", key) > 0,
		      "set-up", "the key file: %s", strerror(errno));
		snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	}
	return path;
}

void
expect_reached(uint64_t count, const char *name)
{
	cr_log_info("%s: %" PRIu64, name, count);
	cr_expect_gt(count, 0, "no seed reached %s", name);
}

void
expect_replays(uint64_t (*run)(uint64_t seed, struct coverage *coverage), struct coverage *coverage,
	       size_t seeds)
{
	uint64_t *digests = allocate(seeds, sizeof(*digests));

	for (size_t i = 0; i < seeds; i++)
		digests[i] = run(i + 1, coverage);
	/* Backwards, so that nothing may carry over from one run to the next. */
	for (size_t i = seeds; i-- > 0;)
		cr_expect_eq(run(i + 1, coverage), digests[i], "seed %zu differed", i + 1);
	cr_expect_neq(digests[0], digests[1], "the digest does not tell runs apart");
	free(digests);
}
