/*
 * Device strings: DRIVER[,KEY=VALUE...]. A value in brackets may hold commas and equals
 * signs, which rte_kvargs cannot read.
 *
 * Each getter leaves its result alone if the key is absent, so the caller sets
 * the default first. A bad value gets -EINVAL and a sentence that names the key.
 */
#ifndef WHARF_SPEC_H
#define WHARF_SPEC_H

#include "driver.h"

#define SPEC_LENGTH_MAX 1024
#define SPEC_PAIRS_MAX	32

struct spec {
	const struct driver *driver;
	unsigned int count;
	struct {
		const char *key;
		const char *value;
	} pairs[SPEC_PAIRS_MAX];
	char text[SPEC_LENGTH_MAX + 1];
};

/* The keys of ethdev's that a hosted port refuses, ending in NULL. */
extern const char *const wf_spec_unhosted_keys[];

/* Refuses a driver or key that is unknown, and a key that is repeated or has no value. */
int wf_spec_parse(const char *text, struct spec *spec);

/* Whether a list that ends in NULL has that word. */
bool wf_spec_among(const char *const *words, const char *word);

/* For messages: adds a word to a list that commas divide, as far as there is room. */
void wf_spec_list(char *list, size_t size, const char *word);

struct driver_names {
	char text[64];
};

/* Such a list of the drivers, leaving one out unless that is NULL. */
struct driver_names wf_spec_drivers(const struct driver *except);

/* NULL if absent. */
const char *wf_spec_text(const struct spec *spec, const char *key);

/* A whole number, which may end in K, M or G. */
int wf_spec_number(const struct spec *spec, const char *key, uint64_t least, uint64_t most,
		   uint64_t *value);

/* "LOW-HIGH", or one port. */
int wf_spec_ports(const struct spec *spec, const char *key, uint16_t *low, uint16_t *high);

/* "1.5%" or "0.015". */
int wf_spec_chance(const struct spec *spec, const char *key, double *chance);

/* One host's IPv4 or IPv6 address, which may end in "/PREFIX" unless `prefix` is NULL. */
int wf_spec_ip(const struct spec *spec, const char *key, struct wharf_address *address,
	       uint8_t *prefix);

#endif
