/*
 * The model of regions.
 *
 * Every byte says where it came from. It is its place's noise XOR the tag of the
 * write that put it there, so a byte in the wrong place has a tag that makes no
 * sense. The model sets a byte's top bit once it has seen it, as the memory's
 * owner might change it, so a write that lands twice shows too.
 */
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
	region->is_direct = chance(sim.plan.direct_chance);
	for (uint32_t access = 1; access <= ALL_ACCESS; access++) {
		offload_register(pair->target->node->host, region->buffer.pieces[0], access,
				 region->is_direct, &region->handles[access]);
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
	MUST(wharf_region_deregister(region->revocable));
	sim.turn++;
	observe(pair);
	CHECK(offload_has_let_go(pair->target->node->host, &region->buffer), "deregistration",
	      "the device can reach a region that has gone");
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
		while (region->grant != NULL) {
			struct grant *grant = region->grant;

			region->grant = grant->older;
			free(grant);
		}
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

/* Whether a byte that has this tag shows that the write has not reached it. */
static bool
lies_under(uint32_t tag, const struct request *write)
{
	return tag == 0 || (tag < write->tag && must_follow(write, write->pair->writes[tag]));
}

bool
write_is_whole(const struct request *write)
{
	ARRAY_EACH(range, write->ranges, write->range_count) {
		for (uint64_t at = range->offset; at < range->offset + range->length; at++) {
			uint32_t tag = tag_at(range->region, at, range->region->seen[at]);

			if (tag < write->tag && lies_under(tag, write))
				return false;
		}
	}
	return true;
}

/* Finds the write that a run of one tag came from. */
static struct request *
attribute(const struct pair *pair, uint32_t tag, const struct range *run,
	  const struct request *read)
{
	struct request *write = pair->writes[tag];

	CHECK(write != NULL && overlap(write, run) == run->length, "contents",
	      "%" PRIu64 " bytes from offset %" PRIu64 " are no write's, in %s", run->length,
	      run->offset, read == NULL ? "a region" : describe(read));
	return write;
}

/* Accounts for the changed bytes of one write that begin at `run`, and sets its length. */
static void
land(const struct pair *pair, struct range *run)
{
	struct region *region = run->region;
	uint8_t *memory = memory_of(region);
	uint32_t tag = tag_at(region, run->offset, memory[run->offset]);
	uint64_t at = run->offset;
	bool is_repeated = false;
	struct request *write;

	do {
		is_repeated |= tag_at(region, at, region->seen[at]) == tag;
		memory[at] = region->seen[at] = region->noise[at] ^ tag ^ SEEN;
		at++;
	} while (at < pair->region_bytes && memory[at] == (region->noise[at] ^ tag));
	run->length = at - run->offset;

	write = attribute(pair, tag, run, NULL);
	CHECK(!is_repeated || may_land_again(write), "exactly once", "%s landed twice",
	      describe(write));
	CHECK(write->grant == NULL || write->grant->region != region || write->grant->dead_at == 0,
	      "revocation", "%s landed after its token had gone", describe(write));
	order_land(write);
}

static bool
scan(const struct pair *pair, struct region *region)
{
	const uint8_t *memory = memory_of(region);
	bool has_changed = false;

	for (uint64_t at = 0; at < pair->region_bytes;) {
		struct range run = {region, at,
				    RTE_MIN(pair->region_bytes - at, (uint64_t)SCAN_BYTES)};

		if (memcmp(memory + at, region->seen + at, run.length) != 0) {
			while (memory[run.offset] == region->seen[run.offset])
				run.offset++;
			land(pair, &run);
			has_changed = true;
		}
		at = run.offset + run.length;
	}
	return has_changed;
}

bool
memory_scan(const struct pair *pair)
{
	bool has_changed = false;

	for (size_t i = 0; i < PAIR_REGIONS; i++)
		if (!pair->regions[i]->is_deregistered)
			has_changed |= scan(pair, pair->regions[i]);
	return has_changed;
}

static void
see_write(struct request *read, struct request *write)
{
	/* It may have been covered by another before any scan. */
	if (write->landed_at == 0)
		write->landed_at = next_moment();
	outcome_check(write);
	if (write->fence != NULL && write->fence > read)
		read->fence = write->fence;
	sim.coverage->unfenced_reads += write > read;
}

/* A read may show any write from its last predecessor on. Predecessors that it missed must fail. */
static void
check_read_run(struct request *read, uint32_t tag, const struct range *run)
{
	if (tag != 0)
		see_write(read, attribute(read->pair, tag, run, read));
	for (uint32_t later = tag + 1; later <= read->earlier_writes; later++) {
		struct request *missed = read->pair->writes[later];

		if (must_follow(read, missed) && lies_under(tag, missed) &&
		    overlap(missed, run) != 0) {
			missed->overtaker = read;
			outcome_check(missed);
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
