embedding = executable('embedding', 'closing.c', 'errors.c', 'frames.c', 'host.c', 'mbufs.c',
    'ownership.c', 'port.c', 'queues.c', 'sleeping.c', 'takeover.c',
    c_args: '-DALLOW_EXPERIMENTAL_API', # For rte_eth_dev_conf_get().
    # host.c stands in front of these.
    link_args: ['-Wl,--wrap=wharf_loop_poll', '-Wl,--wrap=rte_eth_dev_info_get'],
    dependencies: [fixture, threads, wharf_private_dep])
test('embedding', embedding, args: [jobs, '--filter', '!(queues)/*'], suite: 'embed', timeout: 300)
test('embedding-queues', embedding, args: [jobs, '--filter', 'queues/*'],
    suite: ['embed', 'threaded'], timeout: 300)

# DPDK's archives without --whole-archive, which drops every driver that nothing calls.
static_dpdk = [dpdk.partial_dependency(compile_args: true, includes: true)]
foreach name : ['net_null', 'net_ring', 'bus_vdev', 'ethdev', 'meter', 'net', 'mbuf', 'mempool',
                'ring', 'pci', 'eal', 'telemetry', 'kvargs']
    static_dpdk += cc.find_library('rte_' + name, static: true)
endforeach
foreach name : ['archive', 'bsd', 'dl', 'm', 'numa']
    static_dpdk += cc.find_library(name, required: false)
endforeach
test('static-link',
    executable('static-link', 'static_link.c', '../common/check.c', '../common/check_calls.c',
        objects: libraries.get_static_lib().extract_all_objects(recursive: true),
        include_directories: [public_includes, '../common'],
        dependencies: [static_dpdk, library_packages, libatomic, threads]),
    suite: 'embed')
