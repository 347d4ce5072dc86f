/*
 * The model of regions.
 *
 * Every byte says where it came from. It is its place's noise XOR the tag of the
 * write that put it there, so a byte in the wrong place has a tag that makes no
 * sense. The model sets a byte's top bit once it has seen it, as the memory's
 * owner might change it, so a write that lands twice shows too.
 */
#include <inttypes.h>

#include "scenario.h"

#define SEEN	   0x80
#define SCAN_BYTES 512

static uint8_t *
memory_of(const struct region *region)
{
	return region->buffer.pieces[0].iov_base;
}

static uint32_t
tag_at(const struct region *region, uint64_t offset, uint8_t byte)
{
	return (byte ^ region->noise[offset]) & ~SEEN;
}

static void
encode(uint8_t *restrict bytes, const uint8_t *restrict from, uint64_t length, uint8_t tag)
{
	for (uint64_t i = 0; i < length; i++)
		bytes[i] = from[i] ^ tag;
}

struct region *
region_open(const struct pair *pair)
{
	struct region *region = allocate(1, sizeof(*region));

	region->noise = ONE_OF(noise, NOISE_SALTS);
	region->seen = allocate(pair->region_bytes, 1);
	encode(region->seen, region->noise, pair->region_bytes, SEEN);
	buffer_create(&region->buffer, pair->region_bytes, 1);
	buffer_fill(&region->buffer, region->seen);
	for (uint32_t access = 1; access <= ALL_ACCESS; access++) {
		MUST(wharf_region_register(pair->target->node->host->device, memory_of(region),
					   pair->region_bytes, access, NULL,
					   &region->handles[access]));
		region->remotes[access] = wharf_region_remote(region->handles[access]);
	}
	region->next = sim.regions;
	sim.regions = region;
	return region;
}

void
region_deregister(struct pair *pair, unsigned int index)
{
	struct region *region = pair->regions[index];

	for (uint32_t access = 1; access <= ALL_ACCESS; access++)
		MUST(wharf_region_deregister(region->handles[access]));
	sim.turn++;
	memory_observe(pair);
	CHECK(buffer_retire(&region->buffer), "bounds", "bytes before a region were written");
	region->is_deregistered = true;
	pair->stale = region;
}

void
regions_free(void)
{
	while (sim.regions != NULL) {
		struct region *region = sim.regions;

		sim.regions = region->next;
		CHECK(buffer_free(&region->buffer), "deregistration",
		      "a region was written after it was deregistered");
		free(region->seen);
		free(region);
	}
}

void
write_fill(struct request *write)
{
	uint8_t *bytes = allocate(write->buffer.length, 1);
	uint8_t *next = bytes;

	ARRAY_EACH(range, write->ranges, write->range_count) {
		encode(next, range->region->noise + range->offset, range->length, write->tag);
		next += range->length;
	}
	buffer_fill(&write->buffer, bytes);
	free(bytes);
}

/* How many of a run's bytes are the write's to write. */
static uint64_t
overlap(const struct request *write, const struct range *run)
{
	uint64_t bytes = 0;

	ARRAY_EACH(range, write->ranges, write->range_count) {
		uint64_t begin = RTE_MAX(range->offset, run->offset);
		uint64_t end = RTE_MIN(range->offset + range->length, run->offset + run->length);

		if (range->region == run->region && begin < end)
			bytes += end - begin;
	}
	return bytes;
}

static bool
is_whole(const struct request *write)
{
	bool has_older = false;

	ARRAY_EACH(range, write->ranges, write->range_count)
		for (uint64_t at = range->offset; at < range->offset + range->length; at++)
			has_older |=
				tag_at(range->region, at, range->region->seen[at]) < write->tag;
	return !has_older;
}

/* What is known of a write must fit its completion, whichever comes to light first. */
static void
check_outcome(const struct request *write)
{
	CHECK(!write->has_landed || write->flaw == FLAW_NONE, "access", "%s landed",
	      describe(write));
	if (!write->is_done)
		return;
	CHECK(!write->has_landed || write->completion.effect != WHARF_EFFECT_NONE, "no effect",
	      "%s landed", describe(write));
	CHECK(write->overtaker == NULL || write->completion.status != WHARF_STATUS_OK, "order",
	      "%s took effect before %s was whole", describe(write->overtaker), describe(write));
}

/* Finds the write that a run of one tag came from. */
static struct request *
attribute(const struct pair *pair, uint32_t tag, const struct range *run, const char *where)
{
	struct request *write = pair->writes[tag];

	CHECK(write != NULL && overlap(write, run) == run->length, "contents",
	      "%" PRIu64 " bytes from offset %" PRIu64 " are no write's, in %s", run->length,
	      run->offset, where);
	write->has_landed = true;
	check_outcome(write);
	return write;
}

static void
overtake(struct request *request)
{
	struct pair *pair = request->pair;

	while (pair->overtaken < request->earlier_writes) {
		struct request *write = pair->writes[++pair->overtaken];

		if (!is_whole(write)) {
			write->overtaker = request;
			check_outcome(write);
			sim.coverage->torn_writes += write->has_landed;
		}
	}
}

/* Accounts for the changed bytes of one write that begin at `run`, and sets its length. */
static uint32_t
land(const struct pair *pair, struct range *run)
{
	struct region *region = run->region;
	uint8_t *memory = memory_of(region);
	uint32_t tag = tag_at(region, run->offset, memory[run->offset]);
	uint32_t newest_under = 0;
	const struct request *write;
	uint64_t at = run->offset;

	do {
		newest_under = RTE_MAX(newest_under, tag_at(region, at, region->seen[at]));
		memory[at] = region->seen[at] = region->noise[at] ^ tag ^ SEEN;
		at++;
	} while (at < pair->region_bytes && memory[at] == (region->noise[at] ^ tag));
	run->length = at - run->offset;

	write = attribute(pair, tag, run, "a region");
	CHECK(tag != newest_under, "exactly once", "%s landed twice", describe(write));
	CHECK(tag > newest_under && tag > pair->overtaken, "order",
	      "%s landed after a later request", describe(write));
	return tag;
}

/* Returns the newest tag that has landed since the last scan, or 0. */
static uint32_t
scan(const struct pair *pair, struct region *region)
{
	const uint8_t *memory = memory_of(region);
	uint32_t newest = 0;

	for (uint64_t at = 0; at < pair->region_bytes;) {
		struct range run = {region, at,
				    RTE_MIN(pair->region_bytes - at, (uint64_t)SCAN_BYTES)};

		if (memcmp(memory + at, region->seen + at, run.length) != 0) {
			while (memory[run.offset] == region->seen[run.offset])
				run.offset++;
			newest = RTE_MAX(newest, land(pair, &run));
		}
		at = run.offset + run.length;
	}
	return newest;
}

bool
memory_observe(struct pair *pair)
{
	uint32_t newest = 0;

	if (pair->observed_turn == sim.turn)
		return false;
	pair->observed_turn = sim.turn;
	pair->scan_credit_bytes = 0;
	for (size_t i = 0; i < PAIR_REGIONS; i++)
		if (!pair->regions[i]->is_deregistered)
			newest = RTE_MAX(newest, scan(pair, pair->regions[i]));
	if (newest != 0)
		overtake(pair->writes[newest]);
	return newest != 0;
}

void
memory_overtake(struct request *request)
{
	if (request->pair->overtaken < request->earlier_writes) {
		memory_observe(request->pair);
		overtake(request);
	}
}

void
write_check(struct request *write)
{
	memory_observe(write->pair);
	check_outcome(write);
	CHECK(write->completion.status != WHARF_STATUS_OK || is_whole(write), "contents",
	      "%s is not all in memory", describe(write));
}

/* A read may show any write from its last predecessor on. Predecessors that it missed must fail. */
static void
check_read_run(struct request *read, uint32_t tag, const struct range *run)
{
	if (tag != 0)
		attribute(read->pair, tag, run, describe(read));
	while (++tag <= read->earlier_writes) {
		struct request *missed = read->pair->writes[tag];

		if (overlap(missed, run) != 0) {
			missed->overtaker = read;
			check_outcome(missed);
		}
	}
}

void
read_check(struct request *read)
{
	const uint8_t *byte = buffer_gather(&read->buffer);

	ARRAY_EACH(range, read->ranges, read->range_count) {
		uint64_t at = range->offset, end = at + range->length;

		while (at < end) {
			struct range run = {range->region, at, 0};
			uint32_t tag = tag_at(run.region, at, *byte);

			for (; at < end && tag_at(run.region, at, *byte) == tag; at++)
				byte++;
			run.length = at - run.offset;
			check_read_run(read, tag, &run);
		}
	}
}
