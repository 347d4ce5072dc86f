/* The end that serves: a thread for each loop, and any number of clients on each. */
#ifndef PERF_SERVER_H
#define PERF_SERVER_H

#include "station.h"

struct server;

/* Starts serving, on threads of its own. NULL on failure. */
struct server *server_start(const struct end *end, const char *listen, struct fault *fault);

struct wharf_address server_address(const struct server *server);

/* Whether it has had a client, and has none now. */
bool server_is_deserted(const struct server *server);

/* Returns false if any client's test failed. NULL is allowed. */
bool server_stop(struct server *server);

#endif
