/* Apart from the model, whose names are the core's too. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include <stdbool.h>

#include <wharf/base.h>

/* For a loop that has no request under way. */
bool ledger_is_settled(struct wharf_loop *loop);
/* Whether a transfer is waiting for one of a channel's loans to be repaid. */
bool ledger_has_waiting_loan(struct wharf_loop *loop);

#endif
