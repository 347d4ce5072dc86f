/* Seeded chance, for damage and simulation. Nothing secret comes from here. */
#ifndef WHARF_BASE_RANDOM_H
#define WHARF_BASE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* SplitMix64's finaliser: each bit of the result depends on every bit of `x`. */
static inline uint64_t
wf_mix(uint64_t x)
{
	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

/* rte_rand() has one state for each lcore, so it cannot replay one object's history. */
static inline uint64_t
wf_random(uint64_t *state)
{
	*state += UINT64_C(0x9e3779b97f4a7c15);
	return wf_mix(*state);
}

static inline bool
wf_random_chance(uint64_t *state, double chance)
{
	return chance > 0 && (double)(wf_random(state) >> 11) * 0x1p-53 < chance;
}

#endif
