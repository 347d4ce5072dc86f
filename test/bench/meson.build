# bench.sh and network.sh run these.
bare_cipher = executable('bare_cipher', 'bare_cipher.c', dependencies: libcrypto)
bare_port = executable('bare_port', 'bare_port.c', dependencies: [dpdk, isal])
ring_hop = executable('ring_hop', 'ring_hop.c', dependencies: wharf_dep)
scaling = executable('scaling', 'scaling.c', dependencies: wharf_dep)
network_socket = executable('network_socket', 'network_socket.c')
idle = executable('idle', 'idle.c', dependencies: wharf_dep)
