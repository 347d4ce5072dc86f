/* The drivers that are built in. */
#include "driver.h"

extern const struct driver wf_ethdev_driver;
extern const struct driver wf_shm_driver;
extern const struct driver wf_sim_driver;
extern const struct driver wf_udp_driver;
extern const struct driver wf_verbs_driver;

const struct driver *const wf_drivers[] = {
	&wf_udp_driver, &wf_ethdev_driver, &wf_sim_driver, &wf_verbs_driver, &wf_shm_driver, NULL,
};
