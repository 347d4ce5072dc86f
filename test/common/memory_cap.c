#include "memory_cap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "check.h"

void
memory_cap(size_t more_bytes)
{
	FILE *status = fopen("/proc/self/status", "r");
	struct rlimit limit = {.rlim_max = RLIM_INFINITY};
	char line[256];

	CHECK(status != NULL, "/proc/self/status: %s", strerror(errno));
	while (fgets(line, sizeof(line), status) != NULL) {
		if (strncmp(line, "VmData:", strlen("VmData:")) == 0)
			limit.rlim_cur = strtoull(line + strlen("VmData:"), NULL, 10) * KIB;
	}
	fclose(status);
	CHECK(limit.rlim_cur != 0, "the kernel does not say how large this process is");
	limit.rlim_cur += more_bytes;
	CHECK(SANITIZED || setrlimit(RLIMIT_DATA, &limit) == 0, "setrlimit: %s", strerror(errno));
}
