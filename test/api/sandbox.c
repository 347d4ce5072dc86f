/* The default device, where a sandbox such as systemd's forbids what shared memory needs. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "fixture.h"

SUITE(sandbox);

/* Fails that call, if its first argument is `first` in the bits of `mask`. */
static void
forbid(uint32_t call, uint32_t mask, uint32_t first, uint32_t error)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = {RTE_DIM(steps), steps};

	cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	cr_assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* Between two new loops of the default device. Returns whether it went by shared memory. */
static bool
nop_is_shared(void)
{
	const struct wharf_loop_options options = {.size = sizeof(options), .listen = ":0"};
	struct wharf_request nop = {.op = WHARF_OP_NOP};
	struct wharf_loop_stats stats = {.size = sizeof(stats)};
	struct wharf_endpoint *endpoint;
	struct wharf_completion done;
	struct wharf_address address;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;

	OK(wharf_device_open(NULL, NULL, &device));
	for (int i = 0; i < 2; i++) {
		OK(wharf_loop_open(device, &options, &loop));
		OK(wharf_cq_open(loop, NULL, &cq));
		OK(wharf_endpoint_open(loop, cq, NULL, &endpoint));
		if (i == 0)
			address = wharf_endpoint_address(endpoint);
	}
	OK(wharf_peer_insert_address(loop, &address, NULL, &nop.peer));
	cr_assert_eq(wharf_post(endpoint, &nop, 1), 1);
	cr_assert_eq(wharf_cq_wait(cq, &done, 1, WHARF_FOREVER), 1);
	cr_assert_eq(done.status, WHARF_STATUS_OK, "%s", wharf_completion_describe(&done));
	OK(wharf_loop_read_stats(loop, &stats));
	OK(wharf_device_close(device));
	return stats.channels_lossless > 0;
}

Test(sandbox, without_memfd_the_network_is_used)
{
	cr_assert(nop_is_shared());
	forbid(SYS_memfd_create, 0, 0, EPERM);
	cr_assert_not(nop_is_shared());
}

Test(sandbox, without_unix_sockets_the_network_is_used_if_there_is_one)
{
	struct wharf_device *device;
	struct wharf_loop *loop;

	forbid(SYS_socket, UINT32_MAX, AF_UNIX, EAFNOSUPPORT);
	cr_assert_not(nop_is_shared());
	OK(wharf_device_open("shm", NULL, &device));
	REFUSED(wharf_loop_open(device, NULL, &loop), EAFNOSUPPORT, "allow AF_UNIX");
	OK(wharf_device_close(device));
}
