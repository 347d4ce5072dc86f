#include "value.h"

#include <strings.h>

#include <rte_common.h>

#include <wharf/queue.h>

bool
value_parse_switch(const char *text, bool *on)
{
	static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*on = i % 2 != 0;
			return true;
		}
	}
	return false;
}

const char *
policy_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_POLICY_DEFAULT] = "auto",	[WHARF_POLICY_NONE] = "none",
		[WHARF_POLICY_PLAIN] = "plain",		[WHARF_POLICY_SIGNED] = "signed",
		[WHARF_POLICY_ENCRYPTED] = "encrypted",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

const char *
queue_mode_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_QUEUE_MODE_WAIT] = "wait",
		[WHARF_QUEUE_MODE_OVERWRITE] = "overwrite",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}
