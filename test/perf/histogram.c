#include <criterion/criterion.h>

#include "histogram.h"

static struct histogram first;
static struct histogram second;

static void
expect_near(double actual, double expected)
{
	cr_assert(actual >= expected * 0.996 && actual <= expected * 1.004, "%f for %f", actual,
		  expected);
}

Test(histogram, keeps_any_value_to_within_its_precision)
{
	for (uint64_t value = UINT64_MAX; value != 0; value = value / 3 * 2) {
		first = (struct histogram){0};
		histogram_add(&first, value);
		expect_near(histogram_quantile(&first, 0.5), (double)value);
	}
}

Test(histogram, finds_the_quantiles_of_two_merged)
{
	for (uint64_t value = 1; value <= 10000; value++)
		histogram_add(value % 3 == 0 ? &first : &second, value * value);
	histogram_merge(&first, &second);
	cr_assert(first.count == 10000 && first.sum == UINT64_C(333383335000));
	expect_near(histogram_quantile(&first, 0.5), 5000.0 * 5000);
	expect_near(histogram_quantile(&first, 0.99), 9900.0 * 9900);
	expect_near(histogram_quantile(&first, 1), 10000.0 * 10000);
}
