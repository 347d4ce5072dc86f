/* The process's configuration, which is read once and then never changes. */
#ifndef WHARF_CORE_SETTINGS_H
#define WHARF_CORE_SETTINGS_H

#include "config/config.h"

/* Copies it, so that the caller can drop what its own options beat. The copy is not freed. */
int wf_settings_copy(struct config *config);

/* Once that has succeeded: fills those options that are zero. */
void wf_settings_fill_loop(struct wharf_loop_options *options);

/* Puts the setting's file and line, or its variable, before wharf_error(). Returns `error`. */
int wf_settings_blame(const struct config *config, enum config_key key, int error);

#endif
