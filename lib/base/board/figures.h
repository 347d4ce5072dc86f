/* The one table of the figures' names. Telemetry, `wharf stat` and the manual all go by it. */
#ifndef WHARF_BASE_BOARD_FIGURES_H
#define WHARF_BASE_BOARD_FIGURES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where each kind's values are taken from. */
enum row_kind {
	KIND_DEVICE,   /* struct wharf_device_stats, then struct wharf_loop_stats */
	KIND_LOOP,     /* struct wharf_loop_stats */
	KIND_PEER,     /* struct wharf_peer_stats */
	KIND_ENDPOINT, /* struct endpoint_figures */
	KIND_CQ,       /* struct cq_figures */
	KIND_OWNER,    /* struct wharf_queue_owner_info */
	KIND_QUEUE,    /* struct wharf_queue_info */
	ROW_KINDS,
};

#define KIND_PARTS 2

struct endpoint_figures {
	uint64_t state;
	uint64_t sends;
	uint64_t send_depth;
	uint64_t receives;
	uint64_t receive_depth;
	uint64_t held_messages;
	uint64_t held_bytes;
};

struct cq_figures {
	uint64_t completions;
	uint64_t depth;
};

/* A table of them ends with one that has no name. */
struct figure {
	const char *name;
	uint16_t offset;
	bool is_narrow; /* A uint32_t. */
	bool is_count;
};

struct kind_of_row {
	const char *name;
	const struct figure *parts[KIND_PARTS];
};

extern const struct kind_of_row wf_row_kinds[ROW_KINDS];

static inline uint64_t
wf_figure_read(const struct figure *figure, const void *values)
{
	const void *at = (const char *)values + figure->offset;

	return figure->is_narrow ? *(const uint32_t *)at : *(const uint64_t *)at;
}

#endif
