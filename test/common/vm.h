/* For tests that run in the test VM. See docs/vm.md. */
#ifndef TEST_VM_H
#define TEST_VM_H

#define PAIR_ADDRESS_SIZE 16

/*
 * Fails outside the VM, and makes the limit on locked memory apply to root. Call it before opening
 * a device, since the kernel refuses a process whose rights have changed since.
 */
void vm_prepare(void);

/* Waits for a pair of the link's that no other test has. Gives its PCI or IP addresses. */
void vm_claim_pair(const char *link, char addresses[2][PAIR_ADDRESS_SIZE]);

#endif
