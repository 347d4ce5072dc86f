/* A peer that lies in the slots that describe windows, as their lender or as their borrower. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "holdings.h"
#include "speech.h"
#include "stage.h"

#define LOAN_BYTES (64 * KIB)
#define KEY	   (WINDOW_SLOTS + 5)
#define SERIAL	   1

SHM_SUITE(windows);

static uint8_t *memory;
static struct wharf_region *region;
/* The same bytes, in the mock's own memory and in a file. */
static uint8_t *lent;
static int lent_file;

struct offer {
	struct mock *mock;
	struct window_slot *slot;
	struct wire_window window;
};

static int
file_of_lent(int seals)
{
	int file = mock_file(LOAN_BYTES, seals);

	cr_assert_eq(write(file, lent, LOAN_BYTES), LOAN_BYTES);
	return file;
}

static void
start(void)
{
	START(BOTH_MANUAL, .server_keys = "offload=4K");
	memory = blank(LOAN_BYTES);
	OK(wharf_region_register(server->device, memory, LOAN_BYTES, READ_WRITE, NULL, &region));
	lent = noise(LOAN_BYTES);
	lent_file = file_of_lent(SOUND_SEALS);
}

static void
name_file(struct window_slot *slot, int file)
{
	struct stat status;

	cr_assert_eq(fstat(file, &status), 0);
	slot->file = file;
	slot->inode = status.st_ino;
	slot->address = 0;
}

/* A new mock with a sound window, on a file or, for -1, on its own memory. */
static struct offer
prepare_offer(int file)
{
	struct mock *mock = speech_open(server->loop);
	struct window_slot *slot = &mock->memory->slots[0][KEY % WINDOW_SLOTS];

	speech_begin(mock);
	ADD(mock, RAIL, rail, RAIL_OFFER)->serial = le32(SERIAL);
	speech_say(mock);
	cr_assert_eq(HEAR(mock, RAIL, rail)->frame.code, RAIL_JOIN);
	slot->key = KEY;
	slot->file = -1;
	slot->address = (uintptr_t)lent;
	slot->proof = (uintptr_t)&mock->hello.id;
	if (file >= 0)
		name_file(slot, file);
	return (struct offer){mock, slot, {le32(SERIAL), le32(KEY), le64(mock->hello.id)}};
}

/* Writes the region by a loan. Returns whether the server took it. */
static bool
lend(struct offer offer)
{
	struct mock *mock = offer.mock;
	struct wire_loan *loan;
	bool taken;

	memset(memory, BLANK, LOAN_BYTES);
	speech_begin(mock);
	speech_ask(mock, WIRE_OP_WRITE, wharf_region_remote(region), LOAN_BYTES, 0);
	loan = ADD(mock, LOAN, loan, SUBJECT_WRITE);
	loan->number = le64(WIRE_FIRST_NUMBER);
	loan->length = le32(LOAN_BYTES);
	loan->window = offer.window;
	speech_say(mock);
	taken = !(HEAR(mock, REPAY, repay)->frame.code & REPAY_DECLINED);
	mock_leave(mock);
	check_still_serving();
	return taken;
}

#define DECLINES(file, change)                                                                     \
	do {                                                                                       \
		struct offer offer = prepare_offer(file);                                          \
                                                                                                   \
		change;                                                                            \
		cr_assert_not(lend(offer), "it took a loan with %s", #change);                     \
		cr_assert_null(memmem(memory, LOAN_BYTES, lent + KIB, 16), "%s", #change);         \
	} while (0)

Test(windows, wrong_one_on_memory_is_declined)
{
	const uintptr_t hole =
		(uintptr_t)mmap(NULL, LOAN_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	start();
	cr_assert(lend(prepare_offer(-1)));
	SAME(memory, lent, LOAN_BYTES);
	DECLINES(-1, offer.slot->key = 0);
	DECLINES(-1, offer.slot->key += WINDOW_SLOTS);
	DECLINES(-1, offer.slot->key |= KEY_IN_USE);
	DECLINES(-1, offer.window.key = le32(UINT32_MAX));
	DECLINES(-1, offer.window.address = le64(0));
	DECLINES(-1, offer.window.rail = le32(SERIAL + 1));
	DECLINES(-1, offer.slot->address = hole);
	DECLINES(-1, offer.slot->address = UINT64_MAX - 8);
	DECLINES(-1, offer.slot->proof = hole);
	DECLINES(-1, offer.slot->proof = (uintptr_t)lent);
}

Test(windows, wrong_one_on_a_file_is_declined)
{
	int fifo[2];

	start();
	cr_assert_eq(pipe2(fifo, O_CLOEXEC), 0);
	cr_assert(lend(prepare_offer(lent_file)));
	SAME(memory, lent, LOAN_BYTES);
	DECLINES(lent_file, offer.slot->address = 1);
	DECLINES(lent_file, offer.slot->address = 1024 * MIB);
	DECLINES(lent_file, offer.slot->address = -(uint64_t)LOAN_BYTES);
	DECLINES(lent_file, offer.slot->inode++);
	DECLINES(lent_file, offer.slot->file = INT32_MAX);
	DECLINES(lent_file, name_file(offer.slot, file_of_lent(0)));
	DECLINES(lent_file, name_file(offer.slot, mock_file(0, SOUND_SEALS)));
	DECLINES(lent_file, name_file(offer.slot, fifo[0]));
	EVENTUALLY(count_mappings(getpid(), "memfd:mock") == 0);
}

static void
ask_to_read(struct mock *mock)
{
	speech_begin(mock);
	speech_ask(mock, WIRE_OP_READ, wharf_region_remote(region), LOAN_BYTES, 0);
	speech_say(mock);
}

/* The first read only draws the offer of a rail. */
static struct window_slot *
borrow(struct mock *mock)
{
	const struct wire_loan *loan;
	struct window_slot *slot;
	rte_le32_t serial;

	ask_to_read(mock);
	serial = HEAR(mock, RAIL, rail)->serial;
	speech_begin(mock);
	ADD(mock, RAIL, rail, RAIL_JOIN)->serial = serial;
	speech_say(mock);
	ask_to_read(mock);
	loan = HEAR(mock, LOAN, loan);
	slot = &mock->memory->slots[1][le32(loan->window.key) % WINDOW_SLOTS];
	cr_assert_eq(slot->key, le32(loan->window.key));
	return slot;
}

Test(windows, borrower_cannot_keep_one_open)
{
	static const uint32_t marks[] = {KEY_IN_USE, WINDOW_SLOTS, UINT32_MAX};

	start();
	for (size_t i = 0; i < RTE_DIM(marks); i++) {
		struct mock *mock = speech_open(server->loop);
		struct window_slot *slot = borrow(mock);

		slot->key ^= marks[i];
		OK(wharf_region_renew(region));
		cr_assert_eq(slot->key, 0);
		mock_leave(mock);
		check_still_serving();
	}
}
