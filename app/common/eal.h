/* Starting EAL from the options before "--". Without any, the first device starts its own. */
#ifndef APP_EAL_H
#define APP_EAL_H

#include "fault.h"

/*
 * `argc` is what arguments_divider() gave. This thread, and so each that it starts, may then run
 * on any of EAL's CPUs. Call rte_eal_cleanup() last.
 */
int eal_start(int argc, char **argv, struct fault *fault);

#endif
