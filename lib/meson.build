library_sources = driver_sources

subdir('base')
subdir('config')
subdir('core')
subdir('queue')
subdir('transport')

# Compilers leave 16-byte atomics to it, for Wharf as for the program that races with it.
libatomic = cc.find_library('atomic')

# pkg-config leaves DPDK's drivers out, and wharf_ring_pair_create() calls into one.
net_ring = cc.find_library('rte_net_ring',
    dirs: libdpdk.get_variable(pkgconfig: 'libdir', default_value: '/usr/lib'))

# What pkg-config found, besides DPDK. The installed .pc files name these too.
library_packages = [ibverbs, inih, isal, libcrypto]
library_dependencies = [dpdk, net_ring, library_packages, libatomic, cc.find_library('m'), threads]

version = meson.project_version().split('.')
version_header = import('fs').read('include/wharf/version.h')
foreach part, number : {'MAJOR': version[0], 'MINOR': version[1], 'PATCH': version[2]}
    assert(version_header.contains('_@0@ @1@\n'.format(part, number)),
        'wharf/version.h does not have the version that meson.build has')
endforeach

# Counting edges costs the other tests next to nothing. Tracing comparisons slows them.
fuzzing_args = {
    'none': [],
    'edges': ['-fsanitize-coverage=inline-8bit-counters,pc-table'],
    'comparisons': ['-fsanitize=fuzzer-no-link'],
}

# Both, whatever default_library says: the programs need one and the provider the other.
libraries = both_libraries('wharf', library_sources,
    version: meson.project_version(),
    c_args: fuzzing_args[get_option('fuzzing')],
    include_directories: [public_includes, private_includes],
    dependencies: library_dependencies,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'wharf.map',
    link_depends: 'wharf.map',
    gnu_symbol_visibility: 'hidden',
    # Whatever a parent project chooses. Files have static functions of the same name.
    override_options: ['c_std=gnu11', 'unity=off'],
    install: true)
libwharf = libraries.get_shared_lib()
install_subdir('include/wharf', install_dir: get_option('includedir'))

wharf_archive_dep = declare_dependency(
    link_with: libraries.get_static_lib(),
    include_directories: public_includes,
    dependencies: library_dependencies)

wharf_private_dep = declare_dependency(
    include_directories: private_includes,
    dependencies: wharf_archive_dep)

if meson.is_subproject()
    # As if installed: without DPDK's compiler flags, and exempt from the parent's warnings.
    wharf_dep = declare_dependency(
        link_with: get_option('default_library') == 'static' ? libraries.get_static_lib() : libwharf,
        include_directories: include_directories('include', is_system: true))
    meson.override_dependency('wharf', wharf_dep)
else
    # The tests call DPDK too, and stand in front of what the library calls.
    wharf_dep = wharf_archive_dep
endif

subdir('pkgconfig')
subdir('ofi', if_found: libfabric)
