/* A device's shared keys. Each of its loops has a copy. */
#ifndef WHARF_CORE_KEYS_H
#define WHARF_CORE_KEYS_H

#include "transport/keyring.h"

/* The caller wipes the keyring, whatever the result. */
int wf_keys_read(const char *path, struct keyring *keyring);

#endif
