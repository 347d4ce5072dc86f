queue_stage = declare_dependency(
    link_whole: static_library('queue_stage', 'blocked.c', 'stage.c', 'task.c',
        c_args: sanitized ? '-O0' : [],
        include_directories: '../common', dependencies: [criterion_library, wharf_dep]),
    dependencies: [fixture, threads])

queue_tests = executable('queue',
    'access.c', 'arguments.c', 'bounds.c', 'buffers.c', 'claims.c', 'entries.c', 'events.c',
    'life.c', 'losing.c', 'moving.c', 'owners.c', 'stopping.c', 'tap.c', 'threads.c', 'traffic.c',
    # See tap.c.
    link_args: ['-Wl,--wrap=wharf_post', '-Wl,--wrap=wharf_region_register',
        '-Wl,--wrap=wharf_region_deregister'],
    dependencies: queue_stage)

test('queue-udp', queue_tests, args: jobs, env: {'TEST_LINK': 'udp'}, suite: 'queue', timeout: 300)
test('queue-ring-damaged', queue_tests, args: jobs,
    env: {'TEST_PROGRESS': 'lcore', 'TEST_DAMAGE': damage, 'TEST_POLICY': 'encrypted'},
    suite: ['queue', 'threaded'], timeout: 300)
test('queue-processes', executable('processes', 'processes.c', dependencies: queue_stage),
    args: jobs, env: {'TEST_LINK': 'udp'}, suite: 'queue', timeout: 300)

queue_large = executable('large', 'large.c', dependencies: queue_stage)
if not sanitized
    test('queue-sim-offloading', queue_tests, args: jobs,
        env: {'TEST_LINK': 'sim', 'TEST_KEYS': 'offload=2K'}, suite: 'queue', timeout: 300)
    test('queue-large', queue_large, suite: 'queue', timeout: 300)
endif
