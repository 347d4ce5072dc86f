#include "stage.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static const char *const level_names[] = {"plain", "signed", "encrypted"};

static struct {
	char roles[128];
	char more[128];
} title;

static void
print_title(int number __rte_unused)
{
	if (write(STDERR_FILENO, title.roles, strlen(title.roles)) < 0 ||
	    write(STDERR_FILENO, title.more, strlen(title.more)) < 0 ||
	    write(STDERR_FILENO, "\n", 1) < 0)
		return;
}

void
stage_title(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(title.more, sizeof(title.more), format, arguments);
	va_end(arguments);
}

static const char *
keys_of(struct role role)
{
	return role.keys == NULL ? "A" : role.keys;
}

static void
start(struct node *node, struct role role)
{
	bool has_key = keys_of(role)[0] != '\0';
	char device[256];

	snprintf(device, sizeof(device), "sim,net=lab,ip=198.18.0.%d,mtu=%u,policy=%s%s%s",
		 1 + (node != &lab.near) + (node == &lab.third), role.mtu == 0 ? 1500 : role.mtu,
		 level_names[role.level], has_key ? ",key=" : "",
		 has_key ? keys_file(keys_of(role)) : "");
	if (role.timeout_us == 0)
		role.timeout_us = PEER_TIMEOUT / MICROSECOND;
	node_start(node, device,
		   (struct wharf_loop_options){.listen = ":7400",
					       .peer_timeout_us = role.timeout_us,
					       .idle_timeout_us = role.idle_us});
}

void
stage_start(struct node *node, struct role role)
{
	start(node, role);
	node->peer = node_peer(node, node == &lab.near ? lab.far.address : lab.near.address);
}

void
stage_open(struct role near, struct role far)
{
	stage_close();
	snprintf(title.roles, sizeof(title.roles),
		 "    near is %s with \"%s\", far %s with \"%s\": ", level_names[near.level],
		 keys_of(near), level_names[far.level], keys_of(far));
	title.more[0] = '\0';
	sigaction(SIGABRT, &(struct sigaction){.sa_handler = print_title}, NULL);
	lab_open_empty();
	wiretap_start();
	start(&lab.near, near);
	stage_start(&lab.far, far);
	lab.near.peer = node_peer(&lab.near, lab.far.address);
}

void
stage_pair(enum level level)
{
	stage_open(ROLE(level), ROLE(level));
}

void
stage_close(void)
{
	if (lab.network != NULL)
		lab_close();
	lab.network = NULL;
}

void
stage_kill(struct node *node)
{
	wiretap.muted = true;
	node_close(node);
	wiretap.muted = false;
}

uint32_t
level_policy(enum level level)
{
	return WHARF_POLICY_PLAIN + level;
}

wharf_peer_t
node_peer(const struct node *node, struct wharf_address address)
{
	wharf_peer_t peer;

	OK(wharf_peer_insert_address(node->loop, &address, NULL, &peer));
	return peer;
}

struct wharf_region *
node_share(const struct node *node, void *base, size_t length, uint32_t policy)
{
	const struct wharf_region_options options = {.size = sizeof(options), .policy = policy};
	struct wharf_region *region;

	OK(wharf_region_register(node->device, base, length, ALL_RIGHTS, &options, &region));
	return region;
}

struct circuit *
node_circuit(const struct node *node)
{
	struct circuit *circuit = NULL;

	COUNTED(node, channels, 1);
	TABLE_EACH(link, &node->loop->circuits_by_id)
		circuit = OWNER(link, struct circuit, by_id);
	CHECK(circuit != NULL, "it has no channel");
	return circuit;
}

struct wharf_address
elsewhere(void)
{
	struct wharf_address address;

	OK(wharf_address_parse("198.18.0.66:66", &address));
	return address;
}

static void
visit(struct node *from, struct node *to)
{
	uint8_t *copy = blank(REGION_BYTES);

	lab_deliver(from, to);
	WORKS(node_write(from, REGION_BYTES, to->region));
	WORKS(node_read(from, copy, REGION_BYTES, to->region));
	SAME(copy, lab.story, REGION_BYTES);
	/* So that a packet which takes effect again shows. */
	memset(to->memory, BLANK, REGION_BYTES);
}

void
stage_converse(void)
{
	visit(&lab.near, &lab.far);
	visit(&lab.far, &lab.near);
	lab_run(MILLISECOND);
}

void
stage_check_end(const char *where, const ticket *request, enum wharf_status status,
		enum wharf_cause cause)
{
	uint64_t deadline = lab_now() + 2 * PEER_TIMEOUT;

	/* Steps that grow, so that the time it took is known to within a 64th. */
	for (uint64_t start = lab_now(); is_pending(request) && lab_now() < deadline;)
		lab_run(RTE_MAX(ONE_WAY, (lab_now() - start) / 64));
	if (is_pending(request))
		check_fail(where, "it never completed");
	if (request->status != status || request->cause != cause)
		check_fail(where, "\"%s\" with cause %u, not \"%s\" with %u",
			   wharf_status_name(request->status), request->cause,
			   wharf_status_name(status), cause);
}

void
stage_check_count(const char *where, const char *name, uint64_t count, uint64_t expected)
{
	if (count != expected)
		check_fail(where, "%s is %" PRIu64 ", not %" PRIu64, name, count, expected);
}
