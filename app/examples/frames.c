/*
 * A camera passes large frames to a recorder through a remote queue. The queue's owner reads each
 * frame from the camera's buffer, and writes it into the recorder's.
 *
 * The queue holds three, so a camera that is ahead waits. The recorder claims a frame, and commits
 * it only when it has dealt with it: had it died in between, its successor would get that frame.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "node.h"

#define FRAMES 24
#define WIDTH  1280
#define HEIGHT 720

/* It travels beside the pixels, as the entry's context. */
struct header {
	uint32_t number;
	uint16_t width;
	uint16_t height;
};

struct party {
	struct wharf_queue_client *client;
	struct wharf_queue *queue;
};

static struct party
party_open(struct wharf_device *device)
{
	struct wharf_loop *loop;
	struct party party;

	must(wharf_loop_open(device, NULL, &loop));
	must(wharf_queue_client_open(loop, SERVER, NULL, &party.client));
	must(wharf_queue_attach(party.client, "frames", NULL, &party.queue));
	return party;
}

static uint8_t
pixel(uint32_t frame, size_t at)
{
	return frame + at % 251;
}

static void *
film(void *device)
{
	static uint8_t pixels[WIDTH * HEIGHT];
	const struct party camera = party_open(device);

	for (uint32_t number = 0; number < FRAMES; number++) {
		struct header header = {number, WIDTH, HEIGHT};
		const struct wharf_queue_request request = {
			.op = WHARF_QUEUE_OP_ENQUEUE,
			.queue = camera.queue,
			.buffer = pixels,
			.length = sizeof(pixels),
			.entry_context = &header,
			.entry_context_length = sizeof(header),
			.timeout_us = WHARF_FOREVER, /* For room. */
		};
		struct wharf_queue_completion done;

		for (size_t at = 0; at < sizeof(pixels); at++)
			pixels[at] = pixel(number, at);
		must(wharf_queue_client_transact(camera.client, &request, &done, 1));
	}
	must(wharf_queue_client_close(camera.client));
	return NULL;
}

static void
record(const struct party *recorder, uint32_t number)
{
	static uint8_t pixels[WIDTH * HEIGHT];
	uint8_t context[WHARF_QUEUE_CONTEXT_MAX];
	const struct wharf_queue_request request = {
		.op = WHARF_QUEUE_OP_DEQUEUE,
		.flags = WHARF_QUEUE_CLAIM,
		.queue = recorder->queue,
		.buffer = pixels,
		.length = sizeof(pixels),
		.entry_context = context,
		.timeout_us = WHARF_FOREVER, /* For a frame. */
	};
	struct wharf_queue_completion got;
	struct header header;

	must(wharf_queue_client_transact(recorder->client, &request, &got, 1));
	memcpy(&header, context, sizeof(header));
	if (header.number != number || got.length != (size_t)header.width * header.height)
		errx(1, "frame %u is missing", number);
	for (size_t at = 0; at < got.length; at++)
		if (pixels[at] != pixel(number, at))
			errx(1, "frame %u is damaged", number);
	must(wharf_queue_commit(recorder->queue, &got.claim, 1));
}

int
main(void)
{
	const struct wharf_loop_options listening = {.size = sizeof(listening), .listen = SERVER};
	const struct wharf_queue_options three = {.size = sizeof(three), .depth = 3};
	struct wharf_queue_info info = {.size = sizeof(info)};
	struct wharf_queue_owner *owner;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct party recorder;
	pthread_t camera;

	/* The owner could as well be wharfd, and each of the three be on a host of its own. */
	must(wharf_device_open(DEVICE, NULL, &device));
	must(wharf_loop_open(device, &listening, &loop));
	must(wharf_queue_owner_open(loop, NULL, &owner));
	must(wharf_queue_owner_create(owner, "frames", &three));

	recorder = party_open(device);
	if (pthread_create(&camera, NULL, film, device) != 0)
		errx(1, "there is no thread for the camera");
	for (uint32_t number = 0; number < FRAMES; number++)
		record(&recorder, number);
	pthread_join(camera, NULL);

	must(wharf_queue_query(recorder.queue, &info));
	if (info.dequeued != FRAMES || info.bytes != 0)
		errx(1, "the queue still has frames");
	printf("%d frames of %dx%d arrived whole and in order\n", FRAMES, WIDTH, HEIGHT);

	must(wharf_queue_client_close(recorder.client));
	must(wharf_queue_owner_close(owner));
	must(wharf_device_close(device));
	return 0;
}
