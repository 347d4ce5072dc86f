#include <inttypes.h>
#include <stdio.h>

#include <wharf/config.h>

#include "base/quantity.h"
#include "ofi/provider.h"

#define LEAST_TIMEOUT_US 1000
#define BLANKS		 " \t\r\n"

static const struct parameter {
	const char *name;
	size_t offset;
	enum {
		TEXT,
		KEY,
		TIME,
		SIZE,
		LIMIT
	} kind;
	uint64_t least;
	uint64_t most;
	const char *help;
} parameters[] = {
	{"DEV", offsetof(struct settings, device), TEXT, 0, 0,
	 "The device, such as udp,iface=eth1 or ethdev,port=0,ip=10.0.0.1/24. With this set, "
	 "the provider is listed even if it is not named, but after others (default: "
	 "WHARF_DEV, the file's, or " WHARF_DEFAULT_DEVICE " on the default route's interface)"},
	{"EAL", offsetof(struct settings, eal), TEXT, 0, 0,
	 "Arguments for DPDK's EAL, such as --in-memory -a 0000:03:00.0 (default: WHARF_EAL, the file's, or no hugepages "
	 "and no PCI device)"},
	{"KEY", offsetof(struct settings, key_file), KEY, 0, 0,
	 "A file from `wharf keygen`, the same for every process. With one, all traffic is "
	 "encrypted (default: WHARF_KEY, the file's, or none)"},
	{"TIMEOUT", offsetof(struct settings, timeout_us), TIME, 0, 0,
	 "How long a peer may be silent before operations to it fail: seconds, or with ms, m or "
	 "h, or forever (default: WHARF_PEER_TIMEOUT, the file's, or else 10m, and 1 for FI_EP_DGRAM)"},
	{"INLINE", offsetof(struct settings, inline_bytes), SIZE, 0, WHARF_INLINE_MAX,
	 "The most bytes that can be injected, up to 4K (default: 4K)"},
	{"EAGER", offsetof(struct settings, eager_bytes), SIZE, 1, UINT64_C(16) << 20,
	 "A longer message stays with its sender until a receive matches it. Up to 16M "
	 "(default: 32K)"},
	{"CREDITS", offsetof(struct settings, credits), LIMIT, 1, UINT32_MAX,
	 "How many unexpected messages an endpoint holds before their senders must wait "
	 "(default: unlimited)"},
	{"HOLD", offsetof(struct settings, hold_bytes), SIZE, 1, WHARF_LENGTH_MAX,
	 "How many of their bytes it holds, and half of that for one host. The rest stay with "
	 "their senders (default: 256M)"},
	{"TX_SIZE", offsetof(struct settings, send_depth), SIZE, 1, DEPTH_MAX,
	 "How many transmits an endpoint can have posted, up to 1M (default: 64K for FI_EP_RDM, "
	 "and otherwise 1K)"},
	{"RX_SIZE", offsetof(struct settings, receive_depth), SIZE, 1, DEPTH_MAX,
	 "How many receives an endpoint can have posted, up to 1M (default: 256K for FI_EP_RDM, "
	 "and otherwise 1K)"},
};

/* All are strings to libfabric, which would read 64K as 64. */
void
settings_define(void)
{
	for (size_t i = 0; i < COUNT_OF(parameters); i++)
		fi_param_define(&provider, parameters[i].name, FI_PARAM_STRING, "%s",
				parameters[i].help);
}

static int
read_time(const struct parameter *parameter, const char *text, uint64_t *time_us)
{
	if (strcasecmp(text, "forever") == 0)
		*time_us = WHARF_FOREVER;
	else if (!wf_parse_time(text, time_us) || *time_us < LEAST_TIMEOUT_US)
		return refuse(FI_EINVAL,
			      "FI_WHARF_%s is \"%.40s\": give seconds, a time of at least 1ms "
			      "such as 5m, or forever",
			      parameter->name, text);
	return 0;
}

static int
read_size(const struct parameter *parameter, const char *text, uint64_t *size)
{
	const char *rest = wf_scan_size(text, parameter->most, size);

	if (rest == NULL || *rest != '\0' || *size < parameter->least)
		return refuse(FI_EINVAL,
			      "FI_WHARF_%s is \"%.40s\": give a number from %" PRIu64 " to %" PRIu64
			      ", with K, M or G if you like",
			      parameter->name, text, parameter->least, parameter->most);
	return 0;
}

static int
read_number(const struct parameter *parameter, const char *word, uint64_t *value)
{
	if (parameter->kind == TIME)
		return read_time(parameter, word, value);
	if (parameter->kind == LIMIT && strcasecmp(word, "unlimited") == 0)
		return 0;
	return read_size(parameter, word, value);
}

/* Without the blanks around it, such as the CR that a job script from Windows leaves. */
static int
copy_trimmed(const struct parameter *parameter, char word[PATH_MAX], const char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	length = strlen(text);
	while (length > 0 && strchr(BLANKS, text[length - 1]) != NULL)
		length--;
	if (length >= PATH_MAX)
		return refuse(FI_EINVAL, "FI_WHARF_%s is too long: give under %d characters",
			      parameter->name, PATH_MAX);
	*(char *)mempcpy(word, text, length) = '\0';
	return 0;
}

/* The library applies its configuration to what is left out. These two must be known here. */
static int
inherit(struct settings *settings)
{
	const char *device;
	const char *timeout;

	if (wharf_config_get("dev", &device) < 0 || wharf_config_get("peer-timeout", &timeout) < 0)
		return refuse(FI_EINVAL, "%s", wharf_error());
	settings->has_own_device = settings->device != NULL;
	settings->device = settings->device ?: device;
	settings->leaves_timeout = timeout != NULL;
	return 0;
}

int
settings_read(struct settings *settings)
{
	size_t texts = 0;
	int error = 0;

	*settings = (struct settings){.inline_bytes = WHARF_INLINE_MAX,
				      .credits = WHARF_UNLIMITED,
				      .hold_bytes = UINT64_C(256) << 20};
	for (size_t i = 0; i < COUNT_OF(parameters) && error == 0; i++) {
		const struct parameter *parameter = &parameters[i];
		void *value = (char *)settings + parameter->offset;
		bool is_text = parameter->kind == TEXT || parameter->kind == KEY;
		char number[PATH_MAX];
		char *word = is_text ? settings->texts[texts++] : number;
		char *text;

		if (fi_param_get_str(&provider, parameter->name, &text) != 0)
			continue;
		if (copy_trimmed(parameter, word, text) < 0)
			return -FI_EINVAL;
		/* A script's variable may be unset, and the job would then run in the clear. */
		if (*word == '\0' && parameter->kind == KEY)
			return refuse(FI_EINVAL,
				      "FI_WHARF_KEY is empty: name a key file, or unset it");
		if (*word == '\0')
			continue;
		if (is_text)
			*(const char **)value = word;
		else
			error = read_number(parameter, word, value);
	}
	return error ?: inherit(settings);
}
