/*
 * What a test between hosts starts from: `client` in the test's own process, aimed at a server in
 * another, which echoes messages and shares memory. In that process, it is `server`.
 *
 *	hosts_route();
 *	process = process_fork(SERVER_HOST);
 *	SCENE(process, .client.driver = ETHDEV, .family = IPV6);
 *	check_traffic(MIB);
 *
 * Each scene closes the one before, so one test can go through many with one start of EAL.
 */
#ifndef TEST_SCENE_H
#define TEST_SCENE_H

#include "kinds.h"
#include "process.h"

#define REGION_BYTES (4 * MIB)

/* The most that a stock kernel lets a user ask for. */
#define STOCK_BUFFER "buffer=212992"

#define HOSTS_SUITE(name) TestSuite(name, .fini = scene_finish, .timeout = 180)

#define SCENE(process, ...) scene_start(process, (struct scene){__VA_ARGS__})

/* Runs what follows for each driver, or for each family. */
#define EACH_DRIVER(name) for (enum driver_kind name = UDP; (name) <= ETHDEV; (name)++)
#define EACH_FAMILY(name) for (enum family name = IPV4; (name) <= IPV6; (name)++)

/* The job times out, with that cause and a sentence that has those words. */
#define TIMES_OUT(job, cause, words) check_timeout(HERE, job, WHARF_CAUSE_##cause, words)

enum driver_kind {
	UDP,
	ETHDEV, /* On af_packet. */
};

struct party {
	enum driver_kind driver;
	unsigned int loops; /* Of a server, on ports from the default up: one. */
	bool everywhere;    /* A udp server listens on every address of its host. */
	const char *keys;   /* More for the device. A server's must be a constant. */
	struct wharf_loop_options loop;
	struct wharf_endpoint_options endpoint; /* Of a server. */
};

struct scene {
	enum family family;
	struct party server;
	struct party client;
};

/* The memory of the server that was opened last. */
extern struct wharf_remote server_memory;

void scene_start(struct process *process, struct scene scene);
/* The halves of that. */
void scene_open_server(struct process *process, struct scene scene);
void scene_open_client(struct scene scene);
void scene_close_client(void);
void scene_finish(void);

const char *party_spec(enum host host, enum family family, struct party party);
const char *party_ip(enum host host, enum family family, struct party party);
/* "HOST:PORT". */
const char *ip_and_port(const char *ip, unsigned int port);
wharf_peer_t peer_at(const struct side *side, const char *ip, unsigned int port);

/* Each goes from the client to its peer and back, and compares the bytes. */
void check_echo(size_t length);
void check_memory(size_t length);
/* Both, at lengths up to `most`, and atomics. */
void check_traffic(size_t most);

void check_timeout(const char *where, const struct job *job, enum wharf_cause cause,
		   const char *words);

#endif
