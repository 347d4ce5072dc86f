#include "vm.h"

#include <glob.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

/* test/vm/guest.sh writes a file for each pair, with its two addresses. */
#define PAIRS "/run/vm/nics/%s-*"

void
vm_prepare(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	CHECK(access("/run/vm/job", F_OK) == 0, "these tests change the network: use ./run vm");
	CHECK(syscall(SYS_capget, &header, sets) == 0, "capget: %s", strerror(errno));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	CHECK(syscall(SYS_capset, &header, sets) == 0, "capset: %s", strerror(errno));
}

/* NULL if another process has it. The lock goes with this one, however that ends. */
static FILE *
try_pair(const char *path)
{
	FILE *pair = fopen(path, "re");

	CHECK(pair != NULL, "%s: %s", path, strerror(errno));
	if (flock(fileno(pair), LOCK_EX | LOCK_NB) == 0)
		return pair;
	fclose(pair);
	return NULL;
}

void
vm_claim_pair(const char *link, char addresses[2][PAIR_ADDRESS_SIZE])
{
	static FILE *pair;
	char pattern[64];
	glob_t pairs;

	snprintf(pattern, sizeof(pattern), PAIRS, link);
	CHECK(glob(pattern, 0, NULL, &pairs) == 0,
	      "there is no %s NIC: use TEST_LINK=%s ./run vm COMMAND", link, link);
	while (pair == NULL) {
		for (size_t i = 0; i < pairs.gl_pathc && pair == NULL; i++)
			pair = try_pair(pairs.gl_pathv[i]);
		if (pair == NULL)
			usleep(10 * MILLISECOND_US);
	}
	globfree(&pairs);
	CHECK(fscanf(pair, "%15s %15s", addresses[0], addresses[1]) == 2, "%s: no addresses",
	      pattern);
}
