/*
 * As common/quick_start.c, for libfabric.
 *
 * Debian's needs a library that sleeps for 0.2 s as it is loaded, and Criterion starts no test
 * while another is loading. So libfabric is not linked: each test loads it at the first of these
 * calls, and the sleeps overlap. The rest of its API is in its headers.
 */

/* With this, fopen() below would be fopen64(). */
#undef _FILE_OFFSET_BITS /* NOLINT(clang-diagnostic-reserved-macro-identifier) */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>

#include "check.h"

#define REAL(name) ((typeof(name) *)find(#name))

static void *
find(const char *name)
{
	static void *library;

	if (library == NULL) {
		/* Or such libraries take over the signals of a crash, and leave files behind. */
		setenv("IPATH_NO_BACKTRACE", "1", 1);
		setenv("HFI_NO_BACKTRACE", "1", 1);
		library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_GLOBAL);
		CHECK(library != NULL, "%s", dlerror());
	}
	return dlsym(library, name);
}

int
fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	   const struct fi_info *hints, struct fi_info **info)
{
	return REAL(fi_getinfo)(version, node, service, flags, hints, info);
}

struct fi_info *
fi_dupinfo(const struct fi_info *info)
{
	return REAL(fi_dupinfo)(info);
}

void
fi_freeinfo(struct fi_info *info)
{
	REAL(fi_freeinfo)(info);
}

int
fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	return REAL(fi_fabric)(attr, fabric, context);
}

int
fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
	struct fid **fid, void *context)
{
	return REAL(fi_open)(version, name, attr, attr_len, flags, fid, context);
}

int
fi_getparams(struct fi_param **params, int *count)
{
	return REAL(fi_getparams)(params, count);
}

void
fi_freeparams(struct fi_param *params)
{
	REAL(fi_freeparams)(params);
}

const char *
fi_strerror(int errnum)
{
	return REAL(fi_strerror)(errnum);
}

/* Its verbs provider starts by reading the kernel's symbols twice, which takes another 0.2 s. */
FILE *
fopen(const char *filename, const char *modes)
{
	typeof(fopen) *real = dlsym(RTLD_NEXT, __func__);

	if (strcmp(filename, "/proc/kallsyms") != 0)
		return real(filename, modes);
	errno = EACCES;
	return NULL;
}

/*
 * A library that is loaded late has its thread-local variables on the heap. If they happen to begin
 * 16 bytes into a page, clang 14's AddressSanitizer reads their bounds from a header that glibc no
 * longer has, and crashes as it looks for leaks. It scans those blocks without the bounds too.
 */
/* NOLINTBEGIN(clang-diagnostic-reserved-identifier) */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *
__asan_default_options(void)
{
	return "intercept_tls_get_addr=0";
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */
