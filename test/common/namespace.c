#include "namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

void
shell(const char *format, ...)
{
	char command[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	/* NOLINTNEXTLINE(cert-env33-c): every command is written in a test. */
	CHECK(system(command) == 0, "`%s` failed", command);
}

static int
namespace_current(void)
{
	int descriptor = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);

	CHECK(descriptor >= 0, "opening the namespace: %s", strerror(errno));
	return descriptor;
}

int
namespace_create(void)
{
	CHECK(unshare(CLONE_NEWNET) == 0, "unshare: %s", strerror(errno));
	return namespace_current();
}

void
namespace_enter(int namespace)
{
	CHECK(setns(namespace, CLONE_NEWNET) == 0, "setns: %s", strerror(errno));
}

void
namespace_link(const char *near_name, int far, const char *far_name)
{
	int near = namespace_current();

	shell("ip link add %s up type veth peer name %s netns /proc/%d/fd/%d", near_name, far_name,
	      getpid(), far);
	namespace_enter(far);
	shell("ip link set %s up", far_name);
	namespace_enter(near);
	close(near);
}
