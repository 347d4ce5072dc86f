/*
 * The baseline for the udp driver: what a kernel socket does with no protocol, and no Wharf code.
 *
 * Two processes run it, as echo and ping or as sink and source. The first of each pair binds the
 * address, and prints a line when it is ready. Ping and sink measure, and print one line of JSON.
 * Both ends spin, as wharf-perf does.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PORT		7400
#define PING_BYTES	64
#define DATAGRAM_BYTES	1472
#define BATCH_BYTES	(UINT16_MAX / DATAGRAM_BYTES * DATAGRAM_BYTES)
#define BUFFER_BYTES	(4 << 20)
#define FOOTPRINT_BYTES (1 << 20)
#define WARM_UP_S	0.05

static const char usage[] = "usage: network_socket echo|ping|sink|source IPV4-ADDRESS SECONDS";

static uint8_t memory[FOOTPRINT_BYTES];

static double
now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Both ends walk 1 MiB, as they do when Wharf moves that much. */
static uint8_t *
next_place(void)
{
	static size_t turn;

	return memory + turn++ % (FOOTPRINT_BYTES / BATCH_BYTES) * BATCH_BYTES;
}

static size_t
receive(int descriptor, void *buffer, size_t size)
{
	ssize_t length;

	while ((length = recv(descriptor, buffer, size, MSG_DONTWAIT)) < 0)
		if (errno != EAGAIN)
			err(EXIT_FAILURE, "recv");
	return length;
}

static void
transmit(int descriptor, size_t length)
{
	if (send(descriptor, memory, length, 0) < 0)
		err(EXIT_FAILURE, "send");
}

/* One turn of each role that measures. They return the bytes that came. */

static size_t
ping(int descriptor)
{
	transmit(descriptor, PING_BYTES);
	return receive(descriptor, memory, PING_BYTES);
}

static size_t
drain(int descriptor)
{
	return receive(descriptor, next_place(), BATCH_BYTES);
}

static double
bytes_per_second(int descriptor, size_t (*turn)(int), double seconds)
{
	double start = now_s();
	double elapsed;
	uint64_t bytes = 0;

	do
		bytes += turn(descriptor);
	while ((elapsed = now_s() - start) < seconds);
	return (double)bytes / elapsed;
}

static double
measure(int descriptor, size_t (*turn)(int), double seconds)
{
	bytes_per_second(descriptor, turn, WARM_UP_S);
	return bytes_per_second(descriptor, turn, seconds);
}

static void
set_option(int descriptor, int level, int name, int value)
{
	if (setsockopt(descriptor, level, name, &value, sizeof(value)) != 0)
		err(EXIT_FAILURE, "socket option %d", name);
}

/* The end that binds waits for the first datagram, and connects to its sender. */
static int
open_socket(struct sockaddr_in *address, bool binds)
{
	int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(*address);

	if (descriptor < 0)
		err(EXIT_FAILURE, "socket");
	set_option(descriptor, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
	set_option(descriptor, SOL_UDP, UDP_GRO, 1);
	if (binds &&
	    (bind(descriptor, (struct sockaddr *)address, size) != 0 || puts("ready") < 0 ||
	     fflush(stdout) != 0 ||
	     recvfrom(descriptor, memory, 1, MSG_PEEK, (struct sockaddr *)address, &size) < 0))
		err(EXIT_FAILURE, "listening");
	if (connect(descriptor, (struct sockaddr *)address, size) != 0)
		err(EXIT_FAILURE, "connect");
	return descriptor;
}

static void
play(const char *role, struct sockaddr_in *address, double seconds)
{
	int descriptor;
	size_t length;

	if (strcmp(role, "ping") == 0) {
		descriptor = open_socket(address, false);
		printf("{\"lat_mean_us\":%.4f}\n",
		       1e6 / 2 * PING_BYTES / measure(descriptor, ping, seconds));
		transmit(descriptor, 0);
	} else if (strcmp(role, "echo") == 0) {
		descriptor = open_socket(address, true);
		while ((length = receive(descriptor, memory, PING_BYTES)) > 0)
			transmit(descriptor, length);
	} else if (strcmp(role, "sink") == 0) {
		printf("{\"bytes_per_s\":%.0f}\n",
		       measure(open_socket(address, true), drain, seconds));
	} else if (strcmp(role, "source") == 0) {
		descriptor = open_socket(address, false);
		set_option(descriptor, SOL_UDP, UDP_SEGMENT, DATAGRAM_BYTES);
		while (send(descriptor, next_place(), BATCH_BYTES, 0) >= 0)
			continue;
		/* That is how it learns that the sink has finished. */
		if (errno != ECONNREFUSED)
			err(EXIT_FAILURE, "send");
	} else {
		errx(2, "%s", usage);
	}
}

int
main(int argc, char **argv)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};

	if (argc != 4 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1 ||
	    !(strtod(argv[3], NULL) > 0))
		errx(2, "%s", usage);
	/* Untouched pages would all be the one zero page, which is always in cache. */
	memset(memory, 0x5a, sizeof(memory));
	play(argv[1], &address, strtod(argv[3], NULL));
	return EXIT_SUCCESS;
}
