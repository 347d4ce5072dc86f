#include "kernel.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "check.h"
#include "wrap.h"

atomic_uint kernel_copies;
atomic_bool kernel_stops_copier;

WRAP(ssize_t, process_vm_readv, pid_t process, const struct iovec *to, unsigned long to_count,
     const struct iovec *from, unsigned long from_count, unsigned long flags)
{
	kernel_copies++;
	if (atomic_exchange(&kernel_stops_copier, false))
		raise(SIGSTOP);
	return real_process_vm_readv(process, to, to_count, from, from_count, flags);
}

void
kernel_forbid_copying(void *unused __rte_unused)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			    &(struct sock_fprog){RTE_DIM(steps), steps}) == 0,
	      "seccomp: %s", strerror(errno));
}

void
kernel_hide_process(void *unused __rte_unused)
{
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl: %s", strerror(errno));
}
