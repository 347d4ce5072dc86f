# The scripts here run these.
bare_cipher = executable('bare_cipher', 'bare_cipher.c', dependencies: libcrypto)
bare_port = executable('bare_port', 'bare_port.c', dependencies: [dpdk, isal])
core_gap = executable('core_gap', 'core_gap.c', dependencies: threads)
ring_hop = executable('ring_hop', 'ring_hop.c', 'own_traffic.c', dependencies: wharf_dep)
two_loops = executable('two_loops', 'two_loops.c', 'own_traffic.c', dependencies: wharf_dep)
many_peers = executable('many_peers', 'many_peers.c', dependencies: wharf_dep)
scaling = executable('scaling', 'scaling.c', dependencies: wharf_dep)
network_socket = executable('network_socket', 'network_socket.c')
queues_bench = executable('queues', 'queues.c', 'queues_crowd.c', 'queues_load.c', 'queues_read.c',
    dependencies: wharf_dep)
idle = executable('idle', 'idle.c', dependencies: wharf_dep)

ucx = dependency('ucx', version: '>= 1.13', required: false, include_type: 'system')
foreach name, rival : {'rival_ucx': ucx, 'rival_fabric': libfabric}
    if rival.found()
        executable(name, 'rival.c', name + '.c', dependencies: [rival, cc.find_library('m')])
    endif
endforeach
