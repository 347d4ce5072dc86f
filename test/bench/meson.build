# The scripts here run these.
bare_cipher = executable('bare_cipher', 'bare_cipher.c', dependencies: libcrypto)
bare_port = executable('bare_port', 'bare_port.c', dependencies: [dpdk, isal])
ring_hop = executable('ring_hop', 'ring_hop.c', dependencies: wharf_dep)
scaling = executable('scaling', 'scaling.c', dependencies: wharf_dep)
network_socket = executable('network_socket', 'network_socket.c')
queues_bench = executable('queues', 'queues.c', 'queues_crowd.c', 'queues_load.c', 'queues_read.c',
    dependencies: wharf_dep)
idle = executable('idle', 'idle.c', dependencies: wharf_dep)

ucx = dependency('ucx', version: '>= 1.13', required: false, include_type: 'system')
foreach name, rival : {'rival_ucx': ucx, 'rival_fabric': libfabric}
    if rival.found()
        executable(name, 'rival.c', name + '.c', dependencies: rival)
    endif
endforeach
