/*
 * Device strings: DRIVER[,KEY=VALUE...].
 *
 * Each getter leaves its result alone if the key is absent, so the caller sets
 * the default first. A bad value gets -EINVAL and a sentence that names the key.
 */
#ifndef WHARF_SPEC_H
#define WHARF_SPEC_H

#include "driver.h"

struct spec {
	const struct driver *driver;
	struct rte_kvargs *pairs;
};

/* Refuses a driver or key that is unknown, and a key that is repeated or has no value. */
int wf_spec_parse(const char *text, struct spec *spec);
void wf_spec_free(struct spec *spec);

/* NULL if absent. */
const char *wf_spec_text(const struct spec *spec, const char *key);

/* A whole number, which may end in K, M or G. */
int wf_spec_number(const struct spec *spec, const char *key, uint64_t least, uint64_t most,
		   uint64_t *value);

/* "LOW-HIGH", or one port. */
int wf_spec_ports(const struct spec *spec, const char *key, uint16_t *low, uint16_t *high);

/* "1.5%" or "0.015". */
int wf_spec_chance(const struct spec *spec, const char *key, double *chance);

/* One host's IPv4 address, which may end in "/PREFIX". */
int wf_spec_ip(const struct spec *spec, const char *key, struct wharf_address *address);

#endif
