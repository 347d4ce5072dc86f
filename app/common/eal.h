/* Starting EAL from the options before "--". Without any, it is a private one. */
#ifndef APP_EAL_H
#define APP_EAL_H

#include "config/config.h"
#include "fault.h"

/*
 * `argc` is what arguments_divider() gave. This thread, and so each that it starts, may then run
 * on any of EAL's CPUs. Call rte_eal_cleanup() last.
 */
int eal_start(int argc, char **argv, struct fault *fault);

/* Otherwise: starts a private one now, if the setting `eal` has arguments for it. */
int eal_start_private(const struct config *config, struct fault *fault);

#endif
