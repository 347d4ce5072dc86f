/* The memory between a process and its readers. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wharf/dpdk.h>

#include "base/board/board.h"
#include "base/random.h"
#include "rows.h"

TestSuite(boards, .timeout = 120);

static struct sheet sheet;
static atomic_bool writing;

static void
write_cqs(uint64_t value, unsigned int count)
{
	wf_sheet_begin(&sheet);
	for (unsigned int i = 1; i <= count; i++)
		wf_sheet_add(
			&sheet,
			&(struct row){KIND_CQ, i, 0, "name", {&(struct cq_figures){value, value}}});
	wf_sheet_publish(&sheet);
}

static void *
keep_writing(void *unused __rte_unused)
{
	for (uint64_t value = 1; writing; value++) {
		write_cqs(value, 500);
		if (value % 4 == 0)
			usleep(1);
	}
	return NULL;
}

static int
check_same(const struct wharf_stats_row *row, void *context)
{
	uint64_t *value = context;

	if (*value == 0)
		*value = row->figures[0].value;
	CHECK(row->figures[0].value == *value && row->figures[1].value == *value, "a page is torn");
	return 0;
}

Test(boards, a_page_is_read_whole_or_not_at_all)
{
	unsigned int editions = 0;
	pthread_t writer;

	wf_sheet_open(&sheet);
	writing = true;
	cr_assert_eq(pthread_create(&writer, NULL, keep_writing, NULL), 0);
	for (uint64_t last = 0; editions < 200;) {
		uint64_t value = 0;

		OK(wharf_stats_list(0, check_same, &value));
		editions += value > last;
		last = RTE_MAX(last, value);
	}
	writing = false;
	pthread_join(writer, NULL);
}

Test(boards, a_writer_that_stops_halfway_leaves_its_last_page)
{
	wf_sheet_open(&sheet);
	write_cqs(7, 2);
	wf_sheet_begin(&sheet);
	wf_sheet_add(&sheet, &(struct row){KIND_CQ, 1, 0, "", {&(struct cq_figures){9, 9}}});
	cr_assert_eq(FIND("cq", .figure = "depth").sum, 14);
}

Test(boards, rows_that_do_not_fit_spill_nowhere_and_sheets_outnumber_a_board)
{
	struct sheet others[2 * BOARD_SHEETS];

	for (size_t i = 0; i < RTE_DIM(others); i++) {
		wf_sheet_open(&sheet);
		write_cqs(1, i == 0 ? BOARD_PAGE_WORDS : 0);
		others[i] = sheet;
	}
	cr_assert(FIND("cq").count > 1000 && FIND("cq").count < BOARD_PAGE_WORDS / 7);
	wf_sheet_close(&others[0]);
	write_cqs(1, 3);
	cr_assert_eq(FIND("cq").count, 3);
	for (size_t i = 0; i < RTE_DIM(others); i++)
		wf_sheet_close(&others[i]);
	cr_assert(wf_board_hold(0) == NULL && wf_board_hold(1) == NULL);
}

/* By the numbers of the layout, which may never change. It has kinds that this release does not. */
static const struct {
	uint64_t head[8];
	char program[32];
	char legend[40];
	uint64_t edition;
	uint64_t pages[2][16];
} recorded = {
	{0x3174736672616877, 77, 12, 5, 1, 17, 18, 16},
	"later",
	"tide\nloop novel +packets_sent\n",
	3,
	{{0}, {14, 1234, 1, 5, 0, 1, 0x6f6f6c, 11, 22, 0, 6, 5, 1, 0x616573}},
};

static int
describe(const struct wharf_stats_row *row, void *text)
{
	fprintf(text, "%u %s %lu %lu: %s %s %lu<%lu", row->pid, row->program, row->instance,
		row->time_ns, row->kind, row->name, row->id, row->parent);
	for (uint32_t i = 0; i < row->figure_count; i++)
		fprintf(text, " %s=%lu/%u", row->figures[i].name, row->figures[i].value,
			row->figures[i].flags);
	fputc('\n', text);
	return 0;
}

Test(boards, another_releases_is_read_by_its_own_legend)
{
	char text[256];
	FILE *stream = fmemopen(text, sizeof(text), "w");

	OK(wf_board_read((const void *)&recorded, sizeof(recorded), 9,
			 &(struct audience){describe, stream}));
	fclose(stream);
	cr_assert_str_eq(text, "9 later 77 1234: loop loo 5<0 novel=11/0 packets_sent=22/1\n"
			       "9 later 77 1234: tide sea 6<5\n");
}

static int
check_sense(const struct wharf_stats_row *row, void *count)
{
	CHECK(row->id > row->parent && strlen(row->name) <= 256 && strlen(row->program) <= 32,
	      "a row makes no sense");
	for (uint32_t i = 0; i <= row->figure_count; i++) {
		const char *name = i < row->figure_count ? row->figures[i].name : row->kind;

		CHECK(*name != '\0' &&
			      name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0',
		      "a name is not plain");
	}
	++*(unsigned int *)count;
	return 0;
}

/* It ends where the memory does. */
Test(boards, one_that_lies_does_no_harm)
{
	const size_t page = getpagesize();
	const size_t words = sizeof(recorded) / sizeof(uint64_t);
	char *memory = mmap(NULL, 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t *board = (uint64_t *)(memory + page) - words;
	unsigned int whole = 0, broken = 0;
	uint64_t seed = 1;

	cr_assert_eq(mprotect(memory, page, PROT_READ | PROT_WRITE), 0);
	for (int round = 0; round < 3000; round++) {
		unsigned int rows = 0;

		memcpy(board, &recorded, sizeof(recorded));
		for (int lies = 1 + round % 3; lies > 0; lies--) {
			uint64_t *word = &board[wf_random(&seed) % words];
			uint64_t random = wf_random(&seed);
			const uint64_t values[] = {random % 70, random % 40000, -(random % 70),
						   *word ^ UINT64_C(1) << random % 64};

			*word = values[wf_random(&seed) % RTE_DIM(values)];
		}
		OK(wf_board_read((const void *)board, sizeof(recorded), 1,
				 &(struct audience){check_sense, &rows}));
		whole += rows == 2;
		broken += rows < 2;
	}
	REACHED(whole, 500);
	REACHED(broken, 500);
}

static unsigned int
segments_of(pid_t maker)
{
	struct shmid_ds segment;
	unsigned int count = 0;

	for (int index = shmctl(0, SHM_INFO, (void *)&(struct shm_info){0}); index >= 0; index--)
		count += shmctl(index, SHM_STAT, &segment) >= 0 && segment.shm_cpid == maker;
	return count;
}

Test(boards, nothing_outlasts_a_process_that_is_killed_even_in_its_child)
{
	int ready[2], lifeline[2];
	pid_t maker;
	char byte;

	cr_assert(pipe(ready) == 0 && pipe(lifeline) == 0);
	maker = fork();
	if (maker == 0) {
		close(lifeline[1]);
		wf_sheet_open(&sheet);
		if (fork() == 0)
			CHECK(write(ready[1], "", 1) == 1, "the test has gone");
		_exit((int)read(lifeline[0], &byte, 1));
	}
	cr_assert_eq(read(ready[0], &byte, 1), 1);
	cr_assert_eq(segments_of(maker), 1);
	kill(maker, SIGKILL);
	waitpid(maker, NULL, 0);
	/* Another test's reader may have it for a moment. */
	EVENTUALLY(segments_of(maker) == 0);
	close(lifeline[1]);
}

Test(boards, a_sandbox_with_no_shared_memory_leaves_a_process_its_own_figures)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmget, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			&(struct sock_fprog){RTE_DIM(rules), rules}) == 0);
	wf_sheet_open(&sheet);
	write_cqs(1, 1);
	cr_assert_eq(FIND("cq").count, 1);
	REFUSED(wharf_stats_list(WHARF_STATS_EVERY_PROCESS, check_same, NULL), EPERM, "sandbox");
	REFUSED(wharf_stats_list(2, check_same, NULL), EINVAL, "flags");
	REFUSED(wharf_stats_list(0, NULL, NULL), EINVAL, "each");
}

/* DPDK keeps pointers to its telemetry commands for good. */
Test(boards, a_library_that_has_published_outlasts_dlclose)
{
	void *library = dlopen(getenv("LIBWHARF"), RTLD_NOW);
	struct wharf_device *device;

	cr_assert_not_null(library, "%s", dlerror());
	OK(wharf_eal_start(NULL));
	cr_assert_eq(((typeof(wharf_device_open) *)dlsym(library, "wharf_device_open"))("shm", NULL,
											&device),
		     0);
	cr_assert(FIND("device").count == 0 &&
		  FIND("device", .flags = WHARF_STATS_EVERY_PROCESS).count == 1);
	cr_assert_eq(((typeof(wharf_device_close) *)dlsym(library, "wharf_device_close"))(device),
		     0);
	dlclose(library);
	cr_assert_not_null(dlopen(getenv("LIBWHARF"), RTLD_NOW | RTLD_NOLOAD));
}

/* In the first column of a table, under the heading of its kind. */
static void
expect_explained(const char *manual, const char *kind, const char *figure)
{
	char text[80];
	const char *at, *end;

	snprintf(text, sizeof(text), "\n## Counters: %s\n", kind);
	at = strstr(manual, text);
	cr_assert_not_null(at, "the manual has no section for %s", kind);
	end = strstr(at + 1, "\n## ");
	snprintf(text, sizeof(text), "`%s`", figure);
	while ((at = strstr(at + 1, "\n| ")) != NULL && (end == NULL || at < end)) {
		if (memmem(at, strcspn(at + 2, "|") + 2, text, strlen(text)) != NULL)
			return;
	}
	cr_assert_fail("the manual does not explain a %s's %s", kind, figure);
}

Test(boards, the_manual_explains_every_figure)
{
	static char manual[65536];
	const char *path = getenv("MANUAL");
	int file;

	CHECK(path != NULL, "run this with `meson test`, which names the manual");
	file = open(path, O_RDONLY);
	cr_assert_gt(read(file, manual, sizeof(manual) - 1), 0);
	close(file);
	for (const struct kind_of_row *kind = wf_row_kinds; kind < wf_row_kinds + ROW_KINDS;
	     kind++) {
		for (const struct figure *figure = kind->parts[0]; figure->name != NULL; figure++)
			expect_explained(manual, kind->name, figure->name);
	}
}
