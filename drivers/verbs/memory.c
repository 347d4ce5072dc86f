/*
 * Pins, and a lender's windows.
 *
 * A window is a memory window of type 2, whose key works on one rail alone. Where there can be
 * none, it is a registration with remote rights. That key would work on any rail of the device,
 * for a peer that could guess the registration's random address.
 */
#include "verbs/verbs.h"

#include <stdlib.h>

#include <wharf/region.h>

#include "base/clock.h"
#include "base/error.h"

/* An IOVA keeps its offset in a huge page, so that the device can still map those whole. */
#define IOVA_KEPT_MASK ((UINT64_C(1) << 21) - 1)
#define IOVA_MASK      ((UINT64_C(1) << 62) - 1)
/* mlx5 binds no more. */
#define BOUND_MOST (UINT64_C(1) << 31)
/* Binding and invalidating involve no peer, and take microseconds. */
#define LOCAL_WORK_WITHIN (2 * SECOND)
#define SOFT_ROCE_VENDOR  0xffffff

#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct verbs_window {
	struct window window;
	struct ibv_mw *mw;    /* It is kept while the window is spare. */
	bool is_bound;	      /* Whether that is what the key belongs to. */
	struct verbs_pin own; /* If it has an `mr`. */
	struct verbs_window *next_spare;
};

unsigned int
wf_verbs_access(const struct verbs_link *link, uint32_t rights)
{
	bool atomic = (rights & WHARF_ACCESS_ATOMIC) && link->mover.has_atomics;

	return (rights & WHARF_ACCESS_READ ? IBV_ACCESS_REMOTE_READ : 0) |
	       (rights & WHARF_ACCESS_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (atomic ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static int
fail_pin(size_t length)
{
	int error = errno != 0 ? errno : EIO;

	/* A limit of 0 gives EPERM. */
	if (error == ENOMEM || error == EPERM)
		return wf_fail(ENOMEM,
			       "the limit on locked memory leaves no room for %zu more bytes: "
			       "raise `ulimit -l`",
			       length);
	return wf_fail(error,
		       "the device cannot reach these %zu bytes (%s): give it ordinary memory, "
		       "mapped for the access that is wanted",
		       length, strerror(error));
}

/* At a random address, so that peers learn little of this process's. False, with errno. */
static bool
register_pin(const struct verbs_link *link, struct verbs_pin *pin, unsigned int access)
{
	arc4random_buf(&pin->iova, sizeof(pin->iova));
	pin->iova &= IOVA_MASK & ~IOVA_KEPT_MASK;
	pin->iova |= (uintptr_t)pin->pin.base & IOVA_KEPT_MASK;
	pin->takes_windows = access & IBV_ACCESS_MW_BIND;
	pin->mr = ibv_reg_mr_iova2(link->pd, pin->pin.base, pin->pin.length, pin->iova,
				   access | (pin->pin.writable ? IBV_ACCESS_LOCAL_WRITE : 0));
	return pin->mr != NULL;
}

/*
 * To take windows, or else with the access in `otherwise`. The kernel lets windows be bound only
 * on pages that can be written, whatever their rights will be.
 */
static int
make_pin(const struct verbs_link *link, struct verbs_pin *pin, bool for_windows,
	 unsigned int otherwise)
{
	if (for_windows && register_pin(link, pin, IBV_ACCESS_MW_BIND))
		return 0;
	if ((!for_windows || (errno == EFAULT && !pin->pin.writable)) &&
	    register_pin(link, pin, otherwise))
		return 0;
	return fail_pin(pin->pin.length);
}

int
wf_verbs_pin(struct link *link, void *base, size_t length, bool writable, struct pin **pinned)
{
	struct verbs_pin *pin = calloc(1, sizeof(*pin));
	int error;

	if (pin == NULL)
		return wf_fail_memory();
	pin->pin = (struct pin){.base = base, .length = length, .writable = writable};
	error = make_pin(wf_verbs_link(link), pin, wf_verbs_link(link)->has_windows, 0);
	if (error < 0)
		free(pin);
	else
		*pinned = &pin->pin;
	return error;
}

void
wf_verbs_unpin(struct link *link, struct pin *pin)
{
	RTE_SET_USED(link);
	ibv_dereg_mr(wf_verbs_pin_of(pin)->mr);
	free(pin);
}

/* Posts one request and waits for it. If it fails, the rail is broken. */
static bool
perform(struct verbs_rail *rail, struct ibv_send_wr *work)
{
	uint64_t deadline = wf_clock_ns() + LOCAL_WORK_WITHIN;
	struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};

	if (rail->status != WHARF_STATUS_OK)
		return false;
	work->send_flags = IBV_SEND_SIGNALED;
	if (wf_verbs_post(&rail->qp, work, 1)) {
		for (unsigned int round = 0; !wf_verbs_peek(&rail->cq) && wf_clock_ns() < deadline;)
			wf_thread_wait(round++);
		wf_verbs_poll(&rail->cq, &completion, 1);
	}
	if (completion.status == IBV_WC_SUCCESS)
		return true;
	rail->status = WHARF_STATUS_ABORTED;
	wf_verbs_qp_enter(&rail->qp, IBV_QPS_ERR);
	return false;
}

/* This ends its key too, and needs no queue pair. */
static void
drop_mw(struct verbs_window *window)
{
	if (window->mw != NULL)
		ibv_dealloc_mw(window->mw);
	window->mw = NULL;
}

static int
fail_broken(void)
{
	return wf_fail(EPIPE, "the rail's queue pair has failed: close it, and open another");
}

static int
bind_mw(struct verbs_rail *rail, struct verbs_window *window, const struct verbs_pin *pin,
	size_t length, unsigned int access)
{
	struct ibv_send_wr work = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {.mw = window->mw,
			    .rkey = ibv_inc_rkey(window->mw->rkey),
			    .bind_info = {.mr = pin->mr,
					  .addr = window->window.address,
					  .length = length,
					  .mw_access_flags = access}},
	};

	if (!perform(rail, &work)) {
		drop_mw(window);
		return fail_broken();
	}
	/* The provider leaves that to its caller, and reads it at the next bind. */
	window->window.key = window->mw->rkey = work.bind_mw.rkey;
	window->is_bound = true;
	return 0;
}

/* Soft-RoCE checks an access against the registration's bounds, and never against the window's. */
static bool
can_bind_on(const struct verbs_link *link, const struct verbs_pin *pin, size_t length)
{
	return pin != NULL && pin->takes_windows &&
	       (link->port.limits.vendor_id != SOFT_ROCE_VENDOR || length == pin->pin.length);
}

static int
expose(struct verbs_rail *rail, struct verbs_window *window, const struct verbs_pin *pin,
       unsigned int access)
{
	const struct verbs_link *link = rail->queue->link;
	const struct pin *range = &window->own.pin;
	bool binds = link->has_windows && range->length <= BOUND_MOST;

	if (binds && window->mw == NULL)
		window->mw = ibv_alloc_mw(link->pd, IBV_MW_TYPE_2);
	binds &= window->mw != NULL;
	if (!binds || !can_bind_on(link, pin, range->length)) {
		int error = make_pin(link, &window->own, binds, access);

		if (error < 0)
			return error;
		pin = &window->own;
	}
	window->window.address = wf_verbs_iova(pin, range->base);
	if (pin->takes_windows)
		return bind_mw(rail, window, pin, range->length, access);
	window->window.key = pin->mr->rkey;
	return 0;
}

int
wf_verbs_open_window(struct rail *base, const struct pin *pin, void *bytes, size_t length,
		     uint32_t rights, struct window **opened)
{
	struct verbs_rail *rail = wf_verbs_rail(base);
	unsigned int access = wf_verbs_access(rail->queue->link, rights);
	struct verbs_window *window = rail->spare_windows;
	int error;

	if (rail->status != WHARF_STATUS_OK)
		return fail_broken();
	/* The device would refuse it too, by breaking the rail. */
	if (pin != NULL && !pin->writable && (access & REMOTE_CHANGES))
		return wf_fail(EACCES, "these bytes were pinned for reading: pin them as writable");
	if (window != NULL)
		rail->spare_windows = window->next_spare;
	else if ((window = calloc(1, sizeof(*window))) == NULL)
		return wf_fail_memory();
	window->own.pin =
		(struct pin){.base = bytes, .length = length, .writable = access & REMOTE_CHANGES};
	error = expose(rail, window, wf_verbs_pin_of(pin), access);
	if (error < 0)
		wf_verbs_close_window(base, &window->window);
	else
		*opened = &window->window;
	return error;
}

void
wf_verbs_close_window(struct rail *base, struct window *closed)
{
	struct verbs_window *window = container_of(closed, struct verbs_window, window);
	struct ibv_send_wr work = {.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = closed->key};
	struct verbs_rail *rail = wf_verbs_rail(base);

	if (window->is_bound && !perform(rail, &work))
		drop_mw(window);
	if (window->own.mr != NULL)
		ibv_dereg_mr(window->own.mr);
	*window = (struct verbs_window){.mw = window->mw, .next_spare = rail->spare_windows};
	rail->spare_windows = window;
}

void
wf_verbs_free_spare_windows(struct verbs_rail *rail)
{
	while (rail->spare_windows != NULL) {
		struct verbs_window *window = rail->spare_windows;

		rail->spare_windows = window->next_spare;
		drop_mw(window);
		free(window);
	}
}
