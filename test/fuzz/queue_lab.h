/* An owner of queues on lab.far, in virtual time, for the targets that speak to one or as one. */
#ifndef TEST_FUZZ_QUEUE_LAB_H
#define TEST_FUZZ_QUEUE_LAB_H

#include "lab.h"
#include "queue/letter.h"

#define OWNER_MEMORY (128 * KIB)

extern struct wharf_queue_owner *lab_owner;

void queue_lab_open(void);
/* Serves the owner, if it is open, and lets a packet cross. Returns whether it had work. */
bool queue_lab_turn(void);
void queue_lab_close_owner(void);

#endif
