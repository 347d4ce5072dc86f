# These programs are linked to neither Wharf nor libfabric: see quick_fabric.c.
ofi_headers = [libfabric.partial_dependency(compile_args: true, includes: true),
               dpdk.partial_dependency(compile_args: true, includes: true)]
ofi_sides = declare_dependency(
    link_whole: static_library('ofi_sides',
        '../common/bytes.c', '../common/check.c', '../common/main.c', '../common/namespace.c',
        'expect.c', 'objects.c', 'posts.c', 'quick_fabric.c', 'sides.c',
        include_directories: ['../common', private_includes],
        dependencies: [criterion_library, ofi_headers]),
    include_directories: '../common',
    dependencies: [criterion, ofi_headers, threads])

ofi_tests = executable('ofi',
    'addresses.c', 'arithmetic.c', 'atomics.c', 'completions.c', 'connections.c', 'counters.c',
    'events.c', 'flags.c', 'guest.c', 'hints.c', 'log.c', 'matching.c', 'messages.c', 'misuse.c',
    'multi.c', 'parameters.c', 'pressure.c', 'regions.c', 'rma.c', 'shared.c', 'threads.c',
    'vectors.c', 'waiting.c',
    dependencies: ofi_sides)

ofi_environment = {
    'FI_PROVIDER_PATH': meson.project_build_root() / 'lib/ofi',
    'WHARF': wharf_cli.full_path(),
}

# ThreadSanitizer gets the families in which threads meet.
chosen = get_option('b_sanitize') == 'thread' ? '@(counters|threads|waiting)/*' : '*'

# Most of each test is spent asleep, in loading libfabric.
test('ofi', ofi_tests, args: ['--jobs=8', '--filter', chosen], env: ofi_environment,
    depends: [wharf_fi, wharf_cli], suite: ['ofi', 'threaded'], timeout: 300)
# The families that move bytes, again on shared memory, which is the default within a host.
if not sanitized
    test('ofi-shm', ofi_tests, args: ['--jobs=8', '--filter', '@(matching|messages|rma|vectors)/*'],
        env: ofi_environment + {'TEST_DEVICE': 'udp,iface=lo,shm=auto'},
        depends: [wharf_fi, wharf_cli], suite: 'ofi', timeout: 300)
endif
test('ofi-interfaces', executable('interfaces', 'interfaces.c', dependencies: ofi_sides),
    args: jobs, env: ofi_environment + {'TEST_ROOT': '1'}, depends: wharf_fi, suite: 'ofi',
    timeout: 300)
