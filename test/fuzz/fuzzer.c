/* Runs a target under libFuzzer: fuzzer TARGET [libFuzzer's arguments] */
#include <string.h>

#include "base/random.h"
#include "steps.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const struct target *target;

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	target = target_find((*argv)[1]);
	(*argv)[1] = (*argv)[0];
	++*argv;
	--*argc;
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	target->run(bytes, size);
	return 0;
}

/* Sums overflow at these, and libFuzzer seldom sets all the bytes of a field at once. */
static void
put_edge(uint8_t *bytes, size_t length, uint64_t *dice)
{
	const uint64_t power = wf_random(dice) % 2 == 0 ? 0 : UINT64_C(1) << wf_random(dice) % 64;
	const uint64_t edge = power - wf_random(dice) % (2u << wf_random(dice) % 8);
	const size_t size = (size_t[]){2, 4, 8, 8}[wf_random(dice) % 4];
	size_t at = wf_random(dice) % length;
	/* An offset or a length comes after a marker: see speaker.h. */
	const uint8_t *marker_end = memchr(bytes + at, '>', length - at);

	at = marker_end != NULL && wf_random(dice) % 2 == 0 ? (size_t)(marker_end + 1 - bytes) :
							      at - at % 2;
	for (size_t i = 0; i < size && at + i < length; i++)
		bytes[at + i] = edge >> 8 * i;
}

/* Mostly the length stays, since the lengths inside it would no longer add up. */
static void
add_mutated(struct script *script, struct step step, uint64_t *dice)
{
	uint8_t bytes[STEP_BYTES_MAX] = {0};
	const uint64_t choice = wf_random(dice) % 16;
	const uint8_t bit = 1u << wf_random(dice) % 8;
	size_t length = step.length;

	memcpy(bytes, step.bytes, length);
	step.bytes = bytes;
	if (choice == 0)
		step.kind = wf_random(dice) % STEP_KINDS_MAX;
	else if (choice == 1 || (length == 0 && choice < 8))
		step.a ^= bit;
	else if (choice == 2 || length == 0)
		step.b ^= bit;
	else if (choice == 3)
		step.length = wf_random(dice) % length;
	else if (choice >= 11)
		put_edge(bytes, length, dice);
	else if (choice < 6)
		step.length = LLVMFuzzerMutate(bytes, length, sizeof(bytes));
	else
		LLVMFuzzerMutate(bytes, length, length);
	script_add(script, step);
}

/* Changes, drops, repeats or moves one step, and leaves the rest whole. */
static size_t
mutate_steps(uint8_t *bytes, size_t size, size_t room, uint64_t dice)
{
	static struct step steps[SCRIPT_MAX / STEP_HEAD];
	static struct script script;
	const uint64_t choice = wf_random(&dice) % 16;
	size_t count = 0, at = 1;
	size_t chosen, other;

	while (count < RTE_DIM(steps) && step_next(bytes, size, &at, &steps[count]))
		count++;
	if (count == 0 || choice == 0)
		return LLVMFuzzerMutate(bytes, size, room);
	chosen = wf_random(&dice) % count;
	other = wf_random(&dice) % count;
	script_start(&script, choice == 1 ? wf_random(&dice) : bytes[0]);
	for (size_t i = 0; i < count; i++) {
		if (i == other && (choice == 2 || choice == 3))
			script_add(&script, steps[chosen]);
		if (i == chosen && choice > 5)
			add_mutated(&script, steps[i], &dice);
		else if (i != chosen || choice <= 2)
			script_add(&script, steps[i]);
	}
	size = RTE_MIN(script.size, room);
	memcpy(bytes, script.bytes, size);
	return size;
}

size_t
LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned int seed)
{
	return target->has_steps ? mutate_steps(bytes, size, room, seed) :
				   LLVMFuzzerMutate(bytes, size, room);
}
