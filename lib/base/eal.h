/* The parts of starting a private EAL. One thread at a time uses them. */
#ifndef WHARF_BASE_EAL_H
#define WHARF_BASE_EAL_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include <wharf/dpdk.h>

#define EAL_USUAL_MIB  256
#define EAL_LENGTH_MAX 4096
#define EAL_WORDS_MAX  256
#define EAL_OWN_WORDS  6

/* eal.c: as wharf_eal_start(), with no configuration. Any thread may call it. */
int wf_eal_start(const struct wharf_eal_options *options);

/* eal_line.c: what rte_eal_init() is given. It may keep pointers into this. */
struct eal_line {
	char *words[EAL_OWN_WORDS + EAL_WORDS_MAX + 1];
	int count;
	bool is_quiet; /* Nobody has asked for the log. */
	char given[EAL_LENGTH_MAX + 1];
	char text[EAL_LENGTH_MAX + 1];
	char lcores[CPU_SETSIZE * sizeof("1023,") + sizeof("--lcores=0@()")];
};

/* Adds Wharf's defaults. Refuses what would make EAL end the process, or wait for ever. */
int wf_eal_line_make(struct eal_line *line, const char *arguments);

/* eal_voice.c: keeps what this thread prints, or EAL's log, from the user. False for no memory. */
bool wf_eal_hush(bool output, bool log);
/* Undoes it, and gives the gist of the errors in the log, which may be empty. */
void wf_eal_unhush(char *reason, size_t size);

#endif
