#include "log.h"

#include <stdarg.h>

#include "escape.h"
#include "fault.h"

/* As wf_log_level_name() counts. */
static const uint32_t levels[] = {RTE_LOG_INFO,	  RTE_LOG_ERR,	RTE_LOG_WARNING,
				  RTE_LOG_NOTICE, RTE_LOG_INFO, RTE_LOG_DEBUG};

static int type;

void
log_open(uint64_t choice, bool own_eal)
{
	/* DPDK's own stream would also write each line to syslog, so twice to the journal. */
	rte_openlog_stream(stderr);
	type = rte_log_register_type_and_pick_level(program_name, levels[choice]);
	/* The private EAL has silenced every type, even those still to come. */
	if (choice != 0 || !own_eal)
		rte_log_set_level(type, levels[choice]);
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
