/* Blocks of every order, each filled with its own mark so that any overlap shows. */
#include <criterion/criterion.h>

#include "base/random.h"
#include "base/store.h"

#define BLOCKS 100

static struct store store;

static void
tear_down(void)
{
	wf_store_free(&store);
}

TestSuite(store, .fini = tear_down);

Test(store, blocks_are_whole_and_apart)
{
	struct {
		uint8_t *bytes;
		size_t size;
	} blocks[BLOCKS] = {0};
	uint64_t chance = 1;

	for (unsigned int step = 0; step < 5000 + BLOCKS; step++) {
		uint8_t mark = step < 5000 ? wf_random(&chance) % BLOCKS : step - 5000;
		uint8_t *bytes = blocks[mark].bytes;
		size_t size = blocks[mark].size;

		if (bytes != NULL) {
			cr_assert(bytes[0] == mark && memcmp(bytes, bytes + 1, size - 1) == 0);
			wf_store_put(&store, bytes, size);
			blocks[mark].bytes = NULL;
		} else if (step < 5000) {
			/* On each side of each power of two, to beyond the largest order. */
			size = (size_t)2 << wf_random(&chance) % 17;
			size += wf_random(&chance) % 3 - 1;
			cr_assert(wf_store_cost(size) >= size &&
				  wf_store_cost(size) < 2 * size + 64);
			blocks[mark].bytes = memset(wf_store_get(&store, size), mark, size);
			blocks[mark].size = size;
		}
	}
	wf_store_free(&store);
	cr_assert_eq(store.spare_bytes, 0);
}

Test(store, block_is_used_again_for_its_order)
{
	void *block = wf_store_get(&store, 65);

	wf_store_put(&store, block, 65);
	cr_assert_eq(store.spare_bytes, 128);
	cr_assert_eq(wf_store_get(&store, 128), block);
	cr_assert_eq(store.spare_bytes, 0);
	wf_store_put(&store, block, 128);
}

Test(store, burst_goes_back_to_the_heap)
{
	const size_t size = 64 << 10;
	void *blocks[256];

	for (size_t i = 0; i < 256; i++)
		blocks[i] = wf_store_get(&store, size);
	for (size_t i = 0; i < 256; i++)
		wf_store_put(&store, blocks[i], size);
	cr_assert_eq(store.spare_bytes, 8 << 20);
}
