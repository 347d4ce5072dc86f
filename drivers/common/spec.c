#include "common/spec.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "base/address.h"
#include "base/error.h"

static const char *const common_keys[] = {
	"ip",	   "mtu",	    "udp_ports",    "advertise", "memory", "loss", "dup",
	"reorder", "corrupt",	    "seed",	    "key",	 "policy", "shm",  "offload",
	"capture", "capture_limit", "capture_snap", "publish",	 NULL,
};

const char *const wf_spec_unhosted_keys[] = {"port",   "vdev", "queues",  "offloads",
					     "memory", "shm",  "offload", NULL};

bool
wf_spec_among(const char *const *words, const char *word)
{
	while (*words != NULL && strcmp(*words, word) != 0)
		words++;
	return *words != NULL;
}

void
wf_spec_list(char *list, size_t size, const char *word)
{
	if (*list != '\0')
		rte_strlcat(list, ", ", size);
	rte_strlcat(list, word, size);
}

struct driver_names
wf_spec_drivers(const struct driver *except)
{
	struct driver_names names = {""};

	for (const struct driver *const *driver = wf_drivers; *driver != NULL; driver++) {
		if (*driver != except)
			wf_spec_list(names.text, sizeof(names.text), (*driver)->name);
	}
	return names;
}

static int
find_driver(const char *name, const struct driver **found)
{
	for (const struct driver *const *driver = wf_drivers; *driver != NULL; driver++) {
		*found = *driver;
		if (strcmp((*driver)->name, name) == 0)
			return 0;
	}
	if (*name == '\0')
		return wf_fail(EINVAL, "the device string names no driver: begin it with one of %s",
			       wf_spec_drivers(NULL).text);
	return wf_fail(ENODEV, "there is no driver \"%.40s\": the drivers are %s", name,
		       wf_spec_drivers(NULL).text);
}

static int
fail_key(const struct spec *spec, const char *key, const char *value)
{
	const struct driver *driver = spec->driver;
	const char *const *const lists[] = {driver->keys, common_keys};
	const char *vdev = wf_spec_text(spec, "vdev");
	bool has_ports = wf_spec_among(driver->keys, "vdev");
	char known[256] = "";
	char unhosted[64] = "";
	char hint[200] = "";

	for (size_t i = 0; i < RTE_DIM(lists); i++) {
		for (const char *const *word = lists[i]; *word != NULL; word++) {
			if (i > 0 && wf_spec_among(driver->keys, *word))
				continue;
			if (has_ports && wf_spec_among(wf_spec_unhosted_keys, *word))
				wf_spec_list(unhosted, sizeof(unhosted), *word);
			else
				wf_spec_list(known, sizeof(known), *word);
		}
	}
	if (vdev != NULL && *vdev != '[' && value != NULL)
		(void)snprintf(
			hint, sizeof(hint),
			"a port's arguments go in brackets, as in vdev=[%.40s,%.40s=%.40s]; ", vdev,
			key, value);
	return wf_fail(EINVAL, "the %s driver has no key \"%.40s\": %sits keys are %s%s%s",
		       driver->name, key, hint, known,
		       has_ports ? " and, unless the port is hosted, " : "", unhosted);
}

/* Cuts the next field off `*rest`, which becomes NULL after the last. NULL if a bracket is open. */
static char *
cut_field(char **rest)
{
	char *field = *rest;
	char *end = field + strcspn(field, ",[");

	if (*end == '[') {
		end = strchr(end, ']');
		if (end == NULL)
			return NULL;
		end = strchrnul(end, ',');
	}
	*rest = *end == '\0' ? NULL : end + 1;
	*end = '\0';
	return field;
}

static int
add_pair(struct spec *spec, char *field)
{
	char *value = field;
	const char *key = strsep(&value, "=");

	if (!wf_spec_among(common_keys, key) && !wf_spec_among(spec->driver->keys, key))
		return fail_key(spec, key, value);
	if (value == NULL || *value == '\0')
		return wf_fail(EINVAL, "the key %s has no value: write %s=VALUE", key, key);
	/* There is room for every key, so a string that fills it repeats one. */
	if (wf_spec_text(spec, key) != NULL || spec->count == SPEC_PAIRS_MAX)
		return wf_fail(EINVAL, "the key %s is given twice: keep one", key);
	/* Other keys' brackets are part of their values, as an IPv6 address's are. */
	if ((strcmp(key, "key") == 0 || strcmp(key, "capture") == 0) && *value == '[' &&
	    value[strlen(value) - 1] == ']') {
		value[strlen(value) - 1] = '\0';
		value++;
	}
	spec->pairs[spec->count].key = key;
	spec->pairs[spec->count++].value = value;
	return 0;
}

int
wf_spec_parse(const char *text, struct spec *spec)
{
	char *rest = spec->text;
	int error;

	spec->count = 0;
	if (rte_strscpy(spec->text, text, sizeof(spec->text)) < 0)
		return wf_fail(EINVAL, "the device string is too long: the most is %d characters",
			       SPEC_LENGTH_MAX);
	error = find_driver(strsep(&rest, ","), &spec->driver);
	while (error == 0 && rest != NULL) {
		char *field = cut_field(&rest);

		if (field == NULL)
			return wf_fail(EINVAL, "a bracket in \"%.80s\" is not closed: add the ]",
				       rest);
		if (*field != '\0')
			error = add_pair(spec, field);
	}
	return error;
}

const char *
wf_spec_text(const struct spec *spec, const char *key)
{
	for (unsigned int i = 0; i < spec->count; i++) {
		if (strcmp(spec->pairs[i].key, key) == 0)
			return spec->pairs[i].value;
	}
	return NULL;
}

/* Returns where the digits end, or NULL if there are none or too many. */
static const char *
read_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

int
wf_spec_number(const struct spec *spec, const char *key, uint64_t least, uint64_t most,
	       uint64_t *value)
{
	static const char units[] = "KMG";
	const char *text = wf_spec_text(spec, key);
	const char *end;
	const char *unit;
	unsigned int shift;
	uint64_t number;

	if (text == NULL)
		return 0;
	end = read_number(text, &number);
	unit = end == NULL || *end == '\0' ? NULL : strchr(units, toupper((unsigned char)*end));
	shift = unit == NULL ? 0 : 10 * (unit - units + 1);
	if (end == NULL || end[unit != NULL] != '\0' || number > most >> shift ||
	    number << shift < least)
		return wf_fail(EINVAL,
			       "%s=%.40s is wrong: give a whole number from %" PRIu64
			       " to %" PRIu64,
			       key, text, least, most);
	*value = number << shift;
	return 0;
}

int
wf_spec_ports(const struct spec *spec, const char *key, uint16_t *low, uint16_t *high)
{
	const char *text = wf_spec_text(spec, key);
	const char *end;
	uint64_t first;
	uint64_t last;

	if (text == NULL)
		return 0;
	end = read_number(text, &first);
	last = first;
	if (end != NULL && *end == '-')
		end = read_number(end + 1, &last);
	if (end == NULL || *end != '\0' || first == 0 || last < first || last > UINT16_MAX)
		return wf_fail(EINVAL, "%s=%.40s is wrong: give LOW-HIGH, within 1 to 65535", key,
			       text);
	*low = (uint16_t)first;
	*high = (uint16_t)last;
	return 0;
}

int
wf_spec_chance(const struct spec *spec, const char *key, double *chance)
{
	const char *text = wf_spec_text(spec, key);
	double value;
	char *end;

	if (text == NULL)
		return 0;
	value = strtod(text, &end);
	if (end != text && *end == '%') {
		value /= 100;
		end++;
	}
	if (end == text || *end != '\0' || !(value >= 0 && value <= 1))
		return wf_fail(EINVAL,
			       "%s=%.40s is wrong: give a chance from 0%% to 100%%, such as 1%%",
			       key, text);
	*chance = value;
	return 0;
}

static bool
read_ip(const char *text, struct wharf_address *address, uint8_t *prefix)
{
	char host[INET6_ADDRSTRLEN] = "";
	size_t length = strcspn(text, "/");
	const char *end = text + length;
	uint64_t bits = 0;
	uint32_t ip;

	if (*end == '/' && prefix != NULL)
		end = read_number(end + 1, &bits);
	if (end == NULL || *end != '\0' || length >= sizeof(host))
		return false;
	memcpy(host, text, length);
	if (inet_pton(AF_INET, host, &ip) == 1)
		*address = wf_address_from_v4(ip, 0);
	else if (inet_pton(AF_INET6, host, address->ip) != 1)
		return false;
	if (text[length] == '/' && prefix != NULL)
		*prefix = (uint8_t)bits;
	return bits <= (wf_address_is_v4(address) ? 32 : 128) && wf_address_is_one_host(address);
}

int
wf_spec_ip(const struct spec *spec, const char *key, struct wharf_address *address, uint8_t *prefix)
{
	const char *text = wf_spec_text(spec, key);
	struct wharf_address parsed = {0};

	if (text == NULL)
		return 0;
	if (!read_ip(text, &parsed, prefix))
		return wf_fail(
			EINVAL,
			"%s=%.60s is wrong: give one host's IPv4 or IPv6 address, such as %s", key,
			text, prefix != NULL ? "198.18.0.1/24" : "198.18.0.1");
	*address = parsed;
	return 0;
}
