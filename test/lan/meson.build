# See nic.h.
nic_wraps = []
foreach name : ['eth_dev_info_get', 'eth_dev_configure', 'eth_dev_vlan_filter',
    'eth_promiscuous_get', 'eth_allmulticast_get', 'eth_dev_set_mc_addr_list', 'eth_tx_done_cleanup',
    'eth_stats_get', 'flow_validate', 'flow_create', 'flow_destroy']
    nic_wraps += '-Wl,--wrap=rte_' + name
endforeach

lan = executable('lan',
    'frames.c', 'nic.c', 'segment.c',
    'framing.c', 'icmp.c', 'mbufs.c', 'neighbours.c', 'offloads.c', 'steering.c',
    link_args: nic_wraps,
    dependencies: [fixture, threads, wharf_private_dep])
test('lan', lan, args: jobs, suite: 'lan', timeout: 300)

test('lan-kernel', executable('lan-kernel', 'frames.c', 'kernel.c',
        c_args: '-DALLOW_EXPERIMENTAL_API', dependencies: fixture),
    args: jobs, env: {'TEST_ROOT': '1'}, suite: 'lan', timeout: 300)
