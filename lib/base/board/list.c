/* Finding boards. */
#include "base/board/board.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static int
list_own(const struct audience *audience)
{
	int result = 0;

	for (unsigned int index = 0; index < BOARDS && result == 0; index++) {
		const board_word *board = wf_board_hold(index);

		if (board == NULL)
			continue;
		result = wf_board_read(board, BOARD_BYTES, getpid(), audience);
		wf_board_release(index);
	}
	return result;
}

/* Its maker may have given it away, or may have gone while another reader has it. */
static bool
may_be_board(const struct shmid_ds *segment)
{
	return (segment->shm_perm.mode & (ACCESSPERMS | SHM_DEST)) == (BOARD_MODE | SHM_DEST) &&
	       segment->shm_perm.uid == segment->shm_perm.cuid &&
	       (segment->shm_cpid == 0 || kill(segment->shm_cpid, 0) == 0 || errno != ESRCH);
}

/* Huge pages give SIGBUS when they run out. The kernel takes no advice on a part of one. */
static bool
has_small_pages(void *memory)
{
	return madvise(memory, getpagesize(), MADV_RANDOM) == 0;
}

/* The kernel shows a segment only to those who may read it. */
static int
list_segment(int index, const struct audience *audience)
{
	struct shmid_ds segment;
	int id = shmctl(index, SHM_STAT, &segment);
	void *memory = id >= 0 && may_be_board(&segment) ? shmat(id, NULL, SHM_RDONLY) : MAP_FAILED;
	int result = 0;

	if (memory == MAP_FAILED)
		return 0;
	/* Again, now that the id cannot become another's. */
	if (shmctl(id, IPC_STAT, &segment) == 0 && has_small_pages(memory))
		result = wf_board_read(memory, segment.shm_segsz, segment.shm_cpid, audience);
	shmdt(memory);
	return result;
}

static int
list_all(const struct audience *audience)
{
	struct shm_info unused;
	int last = shmctl(0, SHM_INFO, (void *)&unused);
	int result = 0;

	if (last < 0)
		return wf_fail(
			EPERM,
			"other processes' counters are in System V shared memory, which this "
			"one cannot use (%s): run it outside its sandbox",
			strerror(errno));
	for (int index = 0; index <= last && result == 0; index++)
		result = list_segment(index, audience);
	return result;
}

int
wharf_stats_list(uint32_t flags, int (*each)(const struct wharf_stats_row *row, void *context),
		 void *context)
{
	const struct audience audience = {each, context};

	WF_REQUIRE(each);
	if ((flags & ~WHARF_STATS_EVERY_PROCESS) != 0)
		return wf_fail(EINVAL, "the flags, %#x, are not all WHARF_STATS_* flags", flags);
	return flags & WHARF_STATS_EVERY_PROCESS ? list_all(&audience) : list_own(&audience);
}
