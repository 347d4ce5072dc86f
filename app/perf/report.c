#include "report.h"

#include <inttypes.h>

#include <jansson.h>

struct size_text {
	char text[24];
};

/* As the user would type it. */
static struct size_text
size_text(uint64_t size)
{
	static const char *const suffixes[] = {"", "K", "M", "G"};
	struct size_text result;
	unsigned int power = 0;

	for (; size != 0 && size % 1024 == 0 && power < 3; power++)
		size /= 1024;
	snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s", size, suffixes[power]);
	return result;
}

static double
ops_per_s(const struct result *result)
{
	return result->seconds > 0 ? (double)result->count / result->seconds : 0;
}

static double
bytes_per_s(const struct result *result)
{
	return ops_per_s(result) * (double)result->plan.size;
}

static const char *
progress_of(const struct result *result)
{
	return result->lcores ? "lcore" : "inline";
}

static json_t *
latency(const struct result *result, double us)
{
	return result->has_latency ? json_real(us) : json_null();
}

static json_t *
flag_names(uint64_t bits)
{
	json_t *names = json_array();

	for (unsigned int i = 0; flag_at(i) != NULL; i++)
		if (bits & flag_at(i)->bit)
			json_array_append_new(names, json_string(flag_at(i)->name));
	return names;
}

static void
print_json(const struct result *result)
{
	const struct plan *plan = &result->plan;
	const struct {
		const char *key;
		json_t *value;
	} fields[] = {
		{"op", json_string(operation_name(plan->operation))},
		{"test", json_string(test_name(plan->test))},
		{"size", json_integer(plan->size)},
		{"driver", json_string(result->driver)},
		{"count", json_integer(result->count)},
		{"errors", json_integer(result->errors)},
		{"retransmits", json_integer(result->retransmits)},
		{"offloaded_bytes", json_integer(result->offloaded_bytes)},
		{"ops_per_s", json_real(ops_per_s(result))},
		{"bytes_per_s", json_real(bytes_per_s(result))},
		{"lat_mean_us", latency(result, result->mean_us)},
		{"lat_p50_us", latency(result, result->p50_us)},
		{"lat_p99_us", latency(result, result->p99_us)},
		{"lat_p999_us", latency(result, result->p999_us)},
		{"lat_max_us", latency(result, result->max_us)},
		{"seconds", json_real(result->seconds)},
		{"window", json_integer(plan->window)},
		{"loops", json_integer(result->loops)},
		{"progress", json_string(progress_of(result))},
		{"flags", flag_names(plan->flags)},
		{"verified", json_boolean(plan->verify)},
		{"direct", json_boolean(plan->direct)},
		{"policy", json_string(wf_policy_name(plan->policy))},
	};
	json_t *object = json_object();

	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
		json_object_set_new(object, fields[i].key, fields[i].value);
	json_dumpf(object, stdout, JSON_COMPACT | JSON_REAL_PRECISION(10));
	json_decref(object);
}

static void
print_heading(const struct result *result)
{
	const struct plan *plan = &result->plan;
	const struct operation *operation = operation_at(plan->operation);
	bool stream = plan->test == TEST_STREAM;

	printf("%s %s on %s: %u %s loop%s, %s", operation->name, test_name(plan->test),
	       result->driver, result->loops, progress_of(result), result->loops == 1 ? "" : "s",
	       wf_policy_name(plan->policy));
	for (unsigned int i = 0; flag_at(i) != NULL; i++)
		if (plan->flags & flag_at(i)->bit)
			printf(", %s", flag_at(i)->name);
	fputs(plan->direct ? ", direct" : "", stdout);
	fputs(plan->verify ? ", verified." : ".", stdout);
	if (!stream || !operation->raw)
		printf(" Latency is %s, in microseconds.",
		       operation->echoed && !stream ? "half a round trip" : "post to completion");
	printf("\n%6s %11s %11s %9s %9s %9s %9s %9s %9s %7s %6s\n", "size", "count", "ops/s",
	       "MB/s", "mean", "p50", "p99", "p99.9", "max", "resent", "errors");
}

static void
print_row(const struct result *result)
{
	const double latencies_us[] = {result->mean_us, result->p50_us, result->p99_us,
				       result->p999_us, result->max_us};

	printf("%6s %11" PRIu64 " %11.*f %9.1f", size_text(result->plan.size).text, result->count,
	       ops_per_s(result) < 100 ? 2 : 0, ops_per_s(result), bytes_per_s(result) / 1e6);
	for (size_t i = 0; i < sizeof(latencies_us) / sizeof(latencies_us[0]); i++) {
		if (result->has_latency)
			printf(" %9.*f", latencies_us[i] < 1000 ? 2 : 0, latencies_us[i]);
		else
			printf(" %9s", "-");
	}
	printf(" %7" PRIu64 " %6" PRIu64, result->retransmits, result->errors);
}

void
report_result(const struct result *result, bool first, bool json)
{
	if (first && !json)
		print_heading(result);
	(json ? print_json : print_row)(result);
	putchar('\n');
	fflush(stdout);
}

void
report_progress(FILE *stream, const struct result *result)
{
	fprintf(stream,
		"%s %s %s: %.1f s, %" PRIu64 " done, %.0f ops/s, %.1f MB/s, %" PRIu64 " resent",
		operation_name(result->plan.operation), test_name(result->plan.test),
		size_text(result->plan.size).text, result->seconds, result->count,
		ops_per_s(result), bytes_per_s(result) / 1e6, result->retransmits);
}
