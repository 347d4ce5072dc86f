/*
 * The real library, made to say everything that it can. lab.near records, and lab.far asks.
 *
 * The recordings in frozen/ were made by these, and are never changed. For a new kind of packet or
 * frame, add a scene and run the tests once with SAMPLES_RECORD=1, which writes those that are
 * missing.
 */
#ifndef TEST_SCENES_H
#define TEST_SCENES_H

#include <stdint.h>

#define SCENE_TOKEN UINT64_C(0x70ce70ce70ce)

#define NEAR_DEVICE "sim,net=lab,ip=198.18.0.1"
#define FAR_DEVICE  "sim,net=lab,ip=198.18.0.2"

/* Where the scene is recorded. */
extern const char *scene_path;

const char *scene_key_file(void);

/* Each has more device keys, or "". The second also aims lab.far at lab.near. */
void scene_open_near(const char *keys);
void scene_open_far(const char *keys);
/* For leaving a long run of probes or loans out of the recording. */
void scene_look_away(void);
void scene_look(void);
/* The peer handle of lab.far's for another of lab.near's endpoints. */
uint64_t scene_aim(uint32_t endpoint);

/* operations.c. A replay has the first and the last with no lab.far. */
void operations_prepare(void);
void scene_operations(void);
void operations_check(void);

/* scenes.c */
void scene_endpoints(void);
void scene_channels(void);
void scene_protected(void);
void scene_offload(void);
void scene_lossless(void);

/* queues.c */
void scene_queues(void);

#endif
