/*
 * The lab, with keys and policies. Each stage closes the one before, so that one test can go
 * through a table of cases.
 *
 *	EACH_PROTECTED(level) {
 *		stage_pair(level);
 *		lab_deliver(&lab.near, &lab.far);
 *	}
 */
#ifndef TEST_STAGE_H
#define TEST_STAGE_H

#include "core/circuit/circuit.h"
#include "puppet.h"
#include "reference.h"
#include "wiretap.h"

#define STAGE_SUITE(name) TestSuite(name, .fini = stage_close, .timeout = 180)

/* As the wire numbers them. */
enum level {
	PLAIN,
	SIGNED,
	ENCRYPTED,
};

#define EACH_LEVEL(name)     for (enum level name = PLAIN; (name) <= ENCRYPTED; (name)++)
#define EACH_PROTECTED(name) for (enum level name = SIGNED; (name) <= ENCRYPTED; (name)++)

#define ROLE(...) ((struct role){.level = __VA_ARGS__})
#define NO_KEY	  ""

#define FAILS(request, status, cause)                                                              \
	stage_check_end(HERE, request, WHARF_STATUS_##status, WHARF_CAUSE_##cause)
#define WORKS(request) FAILS(request, OK, NONE)

#define COUNTED(node, counter, expected)                                                           \
	stage_check_count(HERE, #counter, node_stats(node).counter, expected)

#define ALL_RIGHTS                                                                                 \
	(WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC | WHARF_ACCESS_INVALIDATE)

struct role {
	enum level level;    /* Its device's policy. */
	const char *keys;    /* "A". */
	uint64_t timeout_us; /* PEER_TIMEOUT. */
	uint64_t idle_us;
	unsigned int mtu;
};

/* lab.near and lab.far, aimed at each other. No packet has been sent. */
void stage_open(struct role near, struct role far);
void stage_pair(enum level level);
void stage_close(void);
/* Names the case, should a check fail. */
void stage_title(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* lab.near is aimed at lab.far, and the others at lab.near. */
void stage_start(struct node *node, struct role role);
/* It says nothing as it goes. */
void stage_kill(struct node *node);

uint32_t level_policy(enum level level);
wharf_peer_t node_peer(const struct node *node, struct wharf_address address);
struct wharf_region *node_share(const struct node *node, void *base, size_t length,
				uint32_t policy);
/* It must have just one. */
struct circuit *node_circuit(const struct node *node);
/* An address that no loop has. */
struct wharf_address elsewhere(void);

/* A message, a write and a read each way. */
void stage_converse(void);

void stage_check_end(const char *where, const ticket *request, enum wharf_status status,
		     enum wharf_cause cause);
void stage_check_count(const char *where, const char *name, uint64_t count, uint64_t expected);

#endif
