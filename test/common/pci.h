/* The test VM's emulated NICs, which are wired in pairs. See docs/vm.md. */
#ifndef TEST_PCI_H
#define TEST_PCI_H

#include <stdbool.h>

/* Whether a value of TEST_LINK is a kind of NIC. */
bool pci_is_nic(const char *link);

/* Waits for a pair that no other test has, and starts EAL with it as ports 0 and 1. */
void pci_start(const char *link);

#endif
