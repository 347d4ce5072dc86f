/* Registering memory: who chooses the key, and what an address means. */
#include "sides.h"

SUITE(regions);

static struct fid_mr *
share(void *memory, uint64_t key)
{
	struct fid_mr *region;

	OPEN(region,
	     fi_mr_reg(server->domain, memory, 100, READ_WRITE, 0, key, 0, &region, memory));
	return region;
}

/* It is the write's error. If there is none, the bytes must be at `place`. */
static int
write_to(uint64_t address, uint64_t key, const uint8_t *place)
{
	uint8_t *out = noise(10);
	const struct iovec part = {out, 10};
	const struct fi_rma_iov range = {address, 10, key};
	const struct fi_msg_rma message = {&part, NULL, 1, client->peer, &range, 1, out, 0};
	int error;

	POST(fi_writemsg(client->ep, &message, FI_DELIVERY_COMPLETE));
	error = NEXT(client->sent).error;
	if (error == 0)
		SAME(place, out, 10);
	return error;
}

static void
use_chosen_keys(void)
{
	static const uint64_t keys[] = {0, 1, UINT64_C(1) << 32, UINT64_MAX - 1};
	struct fid_mr *regions[RTE_DIM(keys)];
	uint8_t *memory = blank(100 * RTE_DIM(keys));
	struct fid_mr *twin;

	GIVES(server->info->domain_attr->mr_key_size, 8);
	for (size_t i = 0; i < RTE_DIM(keys); i++)
		regions[i] = share(memory + 100 * i, keys[i]);
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		GIVES(fi_mr_key(regions[i]), keys[i]);
		WORKS(write_to(5, keys[i], memory + 100 * i + 5));
		GIVES(fi_mr_reg(server->domain, memory, 1, READ_WRITE, 0, keys[i], 0, &twin, NULL),
		      -FI_ENOKEY);
	}
	CLOSE(regions[1]);
	cr_assert_neq(write_to(5, keys[1], memory), 0);
	share(memory, keys[1]);
	WORKS(write_to(90, keys[1], memory + 90));
}

Test(regions, scalable_ones_have_the_callers_keys_and_start_at_zero)
{
	START();
	use_chosen_keys();
	START(.mr_mode = FI_MR_SCALABLE);
	use_chosen_keys();
}

static void
use_given_keys(bool by_address)
{
	uint8_t *memory = blank(200);
	const uint64_t base = by_address ? (uintptr_t)memory : 0;
	struct fid_mr *first = share(memory, 7);
	const uint64_t key = fi_mr_key(first);

	cr_assert(key != FI_KEY_NOTAVAIL && key != fi_mr_key(share(memory + 100, 7)));
	WORKS(write_to(base + 90, key, memory + 90));
	cr_assert_neq(write_to(base + 91, key, memory), 0);
	cr_assert_neq(write_to(by_address ? 0 : (uintptr_t)memory, key, memory), 0);
	CLOSE(first);
	cr_assert_neq(write_to(base, key, memory), 0);
}

Test(regions, basic_ones_have_the_providers_keys_and_virtual_addresses)
{
	START(.mr_mode = FI_MR_BASIC);
	use_given_keys(true);
	START(.mr_mode = FI_MR_PROV_KEY);
	use_given_keys(false);
	START(.mr_mode = FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_LOCAL);
	cr_assert_not(server->info->domain_attr->mr_mode & FI_MR_LOCAL);
	use_given_keys(server->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR);
}

Test(regions, other_forms_register_the_same)
{
	struct iovec parts[64] = {{blank(100), 100}};
	struct fi_mr_attr attributes = {.mr_iov = parts,
					.iov_count = 1,
					.access = READ_WRITE,
					.requested_key = 2,
					.context = parts};
	struct fid_mr *region;

	client = SIDE();
	server = SIDE();
	side_endpoint(client, client->info);
	side_endpoint(server, server->info);
	/* Before the endpoint is enabled. */
	OPEN(region, fi_mr_regv(server->domain, parts, 1, READ_WRITE, 0, 1, 0, &region, NULL));
	sides_join(client, server);
	OPEN(region, fi_mr_regattr(server->domain, &attributes, 0, &region));
	cr_assert(region->fid.context == parts && region->fid.fclass == FI_CLASS_MR);
	WORKS(write_to(0, 1, parts[0].iov_base));
	WORKS(write_to(0, 2, parts[0].iov_base));

	attributes.requested_key = 4;
	GIVES(fi_mr_regattr(server->domain, &attributes, FI_RMA_PMEM, &region), -FI_EBADFLAGS);
	attributes.iov_count = server->info->domain_attr->mr_iov_limit + 1;
	cr_assert_leq(attributes.iov_count, RTE_DIM(parts));
	FAILS(fi_mr_regattr(server->domain, &attributes, 0, &region));
}

Test(regions, raw_key_maps_to_one_that_works)
{
	uint8_t raw[8];
	size_t size = 1;
	struct fid_mr *region;
	uint8_t *memory;
	uint64_t base;
	uint64_t key;

	START(.mr_mode = FI_MR_BASIC);
	memory = blank(100);
	region = share(memory, 0);
	GIVES(fi_mr_raw_attr(region, &base, raw, &size, 0), -FI_ETOOSMALL);
	GIVES(size, sizeof(raw));
	WORKS(fi_mr_raw_attr(region, &base, raw, &size, 0));
	WORKS(fi_mr_map_raw(client->domain, base, raw, size, &key, 0));
	WORKS(write_to(base, key, memory));
	WORKS(fi_mr_unmap_key(client->domain, key));
}

Test(regions, registration_is_an_event_if_the_domain_asks)
{
	struct fi_eq_entry entry;
	struct fid_mr *region;
	uint32_t kind;
	int result;

	server = SIDE();
	result = fi_domain_bind(server->domain, &server->eq->fid, FI_REG_MR);
	/* To refuse is allowed. To agree, and then give no event, would hang the program. */
	if (result != 0) {
		FAILS(result);
		return;
	}
	region = share(blank(100), 1);
	EVENTUALLY(fi_eq_read(server->eq, &kind, &entry, sizeof(entry), 0) == sizeof(entry));
	cr_assert(kind == FI_MR_COMPLETE && entry.fid == &region->fid);
	cr_assert_eq(entry.context, region->fid.context);
}
