# A test that has threads joins the suite 'threaded', which is what `./run tsan` runs.
sanitized = get_option('b_sanitize') != 'none'

criterion_library = dependency('criterion')
criterion = declare_dependency(
    # Optimising the tests' own code any further takes longer than it ever saves.
    compile_args: sanitized ? '-O0' : '-O1',
    dependencies: criterion_library,
    link_whole: static_library('start', 'common/quick_start.c',
        get_option('b_sanitize') == 'thread' ? 'common/tsan.c' : [],
        dependencies: dpdk.partial_dependency(compile_args: true, includes: true)))

# Much of a test's time goes in waiting, so more run at once than there are cores.
jobs = '--jobs=4'

add_test_setup('wharf',
    is_default: true,
    # They take minutes, and run only when --suite names them.
    exclude_suites: ['vm', 'vm-full'],
    timeout_multiplier: sanitized ? 3 : 1,
    env: {
        'ASAN_OPTIONS': 'abort_on_error=1:detect_leaks=1:detect_stack_use_after_return=1',
        'UBSAN_OPTIONS': 'abort_on_error=1:halt_on_error=1:print_stacktrace=1',
        'TSAN_OPTIONS': 'abort_on_error=1:halt_on_error=1:second_deadlock_stack=1:atexit_sleep_ms=20',
    })

foreach name : ['common', 'unit', 'protocol', 'security', 'api', 'conformance', 'udp', 'embed',
    'threads', 'names', 'sim', 'fabric', 'perf', 'cli', 'hosts', 'lan', 'shm', 'fuzz', 'scarcity',
    'bench', 'daemon', 'config', 'offload', 'queue', 'vm', 'verbs', 'mpi', 'capture',
    'samples', 'stats']
    subdir(name)
endforeach
subdir('ofi', if_found: libfabric)
if not sanitized
    subdir('abi')
endif
