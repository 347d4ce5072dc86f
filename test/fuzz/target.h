/*
 * A target gives any bytes to one of Wharf's parsers, and aborts if a promise is broken. It keeps
 * nothing from one input to the next, so a finding replays alone. fuzzer.c runs one under
 * libFuzzer, and replay.c runs its seeds and kept findings in any build.
 */
#ifndef TEST_FUZZ_TARGET_H
#define TEST_FUZZ_TARGET_H

#include <stdio.h>

#include "check.h"

typedef void input_taker(const uint8_t *bytes, size_t size);

struct target {
	const char *name;
	input_taker *run;
	/* Makes the inputs that fuzzing starts from. */
	void (*sow)(input_taker *take);
	/* Once they have all been run: they must have gone deep enough to be worth mutating. */
	void (*check_depth)(void);
	bool has_steps; /* See steps.h. */
};

extern const struct target address_target, descriptor_target, device_target, key_file_target,
	ethernet_target, packets_target, sealed_target, forged_target, requests_target,
	answers_target, pipe_target, config_target;

void target_list(FILE *file);
/* Exits, with a list of the names, if there is none. */
const struct target *target_find(const char *name);

/* Each is a block of the exact size, so that AddressSanitizer sees a read past its end. */
uint8_t *copy_bytes(const void *bytes, size_t size);
char *copy_text(const void *bytes, size_t size);

void sow_texts(input_taker *take, const char *const *texts, size_t count);

/* What every refusal owes its caller. */
void check_sentence(void);
/* The same, and it quotes nothing that could be part of a key or a token. */
void check_discreet_sentence(void);

/* From its definition, and not by the library's code. */
uint32_t crc32c(const void *bytes, size_t length);

#endif
