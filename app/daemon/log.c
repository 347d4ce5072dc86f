#include "log.h"

#include <stdarg.h>

#include <rte_common.h>

#include "escape.h"
#include "fault.h"

static const struct {
	const char *name;
	uint32_t level;
} choices[] = {
	{"auto", RTE_LOG_INFO},	    {"error", RTE_LOG_ERR}, {"warning", RTE_LOG_WARNING},
	{"notice", RTE_LOG_NOTICE}, {"info", RTE_LOG_INFO}, {"debug", RTE_LOG_DEBUG},
};

static int type;

const char *
log_choice_name(unsigned int index)
{
	return index < RTE_DIM(choices) ? choices[index].name : NULL;
}

void
log_open(uint64_t choice, bool own_eal)
{
	/* DPDK's own stream would also write each line to syslog, so twice to the journal. */
	rte_openlog_stream(stderr);
	type = rte_log_register_type_and_pick_level(program_name, choices[choice].level);
	/* The private EAL has silenced every type, even those still to come. */
	if (choice != 0 || !own_eal)
		rte_log_set_level(type, choices[choice].level);
}

void
log_line(uint32_t level, const char *format, ...)
{
	char text[ESCAPED_NAME_MAX + 1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	rte_log(level, type, "%s: %s\n", program_name, text);
}
