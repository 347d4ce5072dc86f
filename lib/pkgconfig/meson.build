# Both files spell out their libraries. Requiring libdpdk, even privately, would give its -march
# and -include to every program, and with --static would put DPDK's archives beside libwharf.so,
# which loads a second DPDK.
pkgconfig = import('pkgconfig')
pkg_config = find_program('pkg-config', 'pkgconf')
dpdk_query = [pkg_config, 'libdpdk']
search_path = {'PKG_CONFIG_PATH': ':'.join(get_option('pkg_config_path'))}

other_packages = []
foreach needed : library_packages
    other_packages += needed.found() ? needed.name() : []
endforeach
other_libraries = run_command(pkg_config, '--libs', other_packages, env: search_path,
    check: true).stdout().split() + ['-latomic', '-lm', '-pthread']

shared_dpdk = run_command(dpdk_query, '--libs', env: search_path, check: true).stdout().split()
pkgconfig.generate(name: 'Wharf', filebase: 'wharf',
    description: 'Reliable messages and remote memory on any network',
    libraries: ['-L${libdir}', '-lwharf'],
    libraries_private: [shared_dpdk, '-lrte_net_ring', other_libraries])

# DPDK names each of its libraries twice: as an archive, inside --whole-archive, and then as usual.
# Without their folder, a program's Meson would move the archives out of it.
whole_dpdk = []
foreach flag : run_command(dpdk_query, '--static', '--libs',
    env: search_path + {'PKG_CONFIG_ALLOW_SYSTEM_LIBS': '1'}, check: true).stdout().split()
    whole_dpdk += flag.startswith('-lrte_') ? [] : flag
endforeach
pkgconfig.generate(name: 'Wharf, static', filebase: 'wharf-static',
    description: 'Wharf, with DPDK and its drivers linked in',
    libraries: ['-L${libdir}', '-l:libwharf.a', whole_dpdk, other_libraries],
    extra_cflags: run_command(dpdk_query, '--cflags', env: search_path,
        check: true).stdout().split())
