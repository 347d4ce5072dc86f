#include "queue_lab.h"

struct wharf_queue_owner *lab_owner;

void
queue_lab_open(void)
{
	lab_open();
	OK(wharf_queue_owner_open(lab.far.loop,
				  &(struct wharf_queue_owner_options){
					  .size = sizeof(struct wharf_queue_owner_options),
					  .memory_bytes = OWNER_MEMORY,
					  .max_queues = 4,
					  .max_clients = 2,
					  .flags = WHARF_QUEUE_OWNER_MANUAL},
				  &lab_owner));
}

bool
queue_lab_turn(void)
{
	bool worked = lab_owner != NULL && OK(wharf_queue_owner_serve(lab_owner, 0)) > 0;

	lab_run(ONE_WAY);
	return worked;
}

void
queue_lab_close_owner(void)
{
	OK(wharf_queue_owner_close(lab_owner));
	lab_owner = NULL;
}
