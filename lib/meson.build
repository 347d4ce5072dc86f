library_sources = driver_sources

subdir('base')
subdir('core')
subdir('queue')
subdir('transport')

# Compilers leave 16-byte atomics to it, for Wharf as for the program that races with it.
libatomic = cc.find_library('atomic')

# pkg-config leaves DPDK's drivers out, and wharf_ring_pair_create() calls into one.
library_dependencies = [dpdk, cc.find_library('rte_net_ring'), ibverbs, isal, libatomic,
    libcrypto, cc.find_library('m'), threads]

# Counting edges costs the other tests next to nothing. Tracing comparisons slows them.
fuzzing_args = {
    'none': [],
    'edges': ['-fsanitize-coverage=inline-8bit-counters,pc-table'],
    'comparisons': ['-fsanitize=fuzzer-no-link'],
}

libraries = both_libraries('wharf', library_sources,
    c_args: fuzzing_args[get_option('fuzzing')],
    include_directories: [public_includes, private_includes],
    dependencies: library_dependencies,
    gnu_symbol_visibility: 'hidden')
libwharf = libraries.get_shared_lib()

wharf_dep = declare_dependency(
    link_with: libraries.get_static_lib(),
    include_directories: public_includes,
    dependencies: library_dependencies)

wharf_private_dep = declare_dependency(
    include_directories: private_includes,
    dependencies: wharf_dep)

subdir('ofi', if_found: libfabric)
