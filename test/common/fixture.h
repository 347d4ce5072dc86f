/*
 * What a test starts from: a client, aimed at a listening server, on the link
 * and in the progress mode that the environment names. No packet has been sent.
 *
 *	SUITE(messages);
 *
 *	Test(messages, arrive)
 *	{
 *		START(.server.endpoint.receive_depth = 4);
 *		EXCHANGE(client, server, 100);
 *	}
 *
 * The teardown closes everything, and checks that every job had its completion.
 */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include <string.h>

#include <criterion/criterion.h>

#include "bytes.h"
#include "job.h"
#include "network.h"

#define SUITE(name) TestSuite(name, .fini = fixture_stop, .timeout = 180)

#define START(...) fixture_start((struct setup){__VA_ARGS__})

/* The default `eager_bytes`, and a length that is pulled if it has to wait. */
#define EAGER_BYTES  (32 * KIB)
#define PULLED_BYTES (100 * KIB)

/* Long enough for what is wrongly under way to show. */
#define A_WHILE_US (20 * MILLISECOND_US)

struct setup {
	unsigned int spare_loops; /* On each device. */
	const char *server_keys;
	const char *client_keys;
	struct side_options server; /* It listens on the default port unless told otherwise. */
	struct side_options client;
};

extern struct side *server;
extern struct side *client;

void fixture_start(struct setup setup);
void fixture_stop(void);

/* Half of fixture_start() each, for a test that has made its own network. */
void fixture_open_server(struct setup setup);
void fixture_open_client(struct setup setup);

#endif
