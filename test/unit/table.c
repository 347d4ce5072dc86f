/* A table, against a flag in each member. Three members share each key. */
#include <criterion/criterion.h>

#include "base/random.h"
#include "base/table.h"

#define MEMBERS 900
#define KEYS	(MEMBERS / 3)

static struct table table;
static struct table_link links[MEMBERS];
static bool present[MEMBERS];

/* Half of the keys differ only in their low word, and half only in their high one. */
static uint64_t
key_of(size_t member)
{
	return (uint64_t)(member % KEYS) << (member % 2 * 32);
}

static void
toggle(size_t member)
{
	if (present[member])
		wf_table_remove(&table, &links[member]);
	else
		wf_table_insert(&table, &links[member], key_of(member));
	present[member] = !present[member];
}

static void
check_key_of(size_t member)
{
	int missing = 0;

	for (size_t i = member % KEYS; i < MEMBERS; i += KEYS)
		missing += present[i];
	TABLE_EACH_WITH_KEY(link, &table, key_of(member)) {
		cr_assert(present[link - links] && key_of(link - links) == key_of(member));
		missing--;
	}
	cr_assert_eq(missing, 0);
}

Test(table, matches_its_model)
{
	uint64_t chance = 1;

	for (unsigned int steps = 1; steps < 10000; steps *= 3) {
		for (unsigned int step = 0; step < steps; step++) {
			size_t member = wf_random(&chance) % MEMBERS;

			toggle(member);
			check_key_of(member);
			check_key_of(wf_random(&chance) % MEMBERS);
		}
		TABLE_EACH(link, &table) {
			cr_assert(present[link - links], "a walk met a member twice");
			toggle(link - links);
		}
		cr_assert_null(memchr(present, true, MEMBERS), "a walk missed a member");
		cr_assert_eq(table.count, 0);
		wf_table_free(&table);
	}
}
