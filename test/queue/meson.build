queue_stage = declare_dependency(
    link_whole: static_library('queue_stage', 'blocked.c', 'stage.c', 'task.c',
        include_directories: '../common', dependencies: [criterion_library, wharf_dep]),
    dependencies: [fixture, threads])

# See tap.c.
tap_wraps = []
foreach name : ['loop_now', 'post', 'region_register', 'region_deregister']
    tap_wraps += '-Wl,--wrap=wharf_' + name
endforeach

queue_tests = executable('queue',
    'access.c', 'arguments.c', 'bounds.c', 'buffers.c', 'bursts.c', 'claims.c', 'entries.c',
    'events.c', 'greed.c', 'life.c', 'losing.c', 'moving.c', 'owners.c', 'stopping.c', 'tap.c',
    'threads.c', 'traffic.c',
    link_args: tap_wraps,
    dependencies: [queue_stage, wharf_private_dep])

test('queue-udp', queue_tests, args: jobs, env: {'TEST_LINK': 'udp'}, suite: 'queue', timeout: 300)

# ThreadSanitizer gets the families in which threads meet.
families = 'claims|events|life|moving|owners|stopping|threads'
chosen = get_option('b_sanitize') == 'thread' ? '@(' + families + ')/*' : '*'
test('queue-ring-damaged', queue_tests, args: [jobs, '--filter', chosen],
    env: {'TEST_PROGRESS': 'lcore', 'TEST_DAMAGE': damage, 'TEST_POLICY': 'encrypted'},
    suite: ['queue', 'threaded'], timeout: 300)

queue_processes = executable('processes', 'processes.c', dependencies: queue_stage)
test('queue-processes', queue_processes, args: jobs, env: {'TEST_LINK': 'udp'}, suite: 'queue',
    timeout: 300)

queue_large = executable('large', 'large.c', dependencies: queue_stage)
if not sanitized
    # The families that have large entries, which are all that the device moves.
    moved = [jobs, '--filter', '@(buffers|entries|moving|owners|stopping|threads)/*']
    test('queue-sim-offloading', queue_tests, args: moved,
        env: {'TEST_LINK': 'sim', 'TEST_KEYS': 'offload=2K'}, suite: 'queue', timeout: 300)
    test('queue-shm', queue_tests, args: moved, env: {'TEST_LINK': 'shm'}, suite: 'queue',
        timeout: 300)
    # With one copy, stopping a producer would not stop its entry: the owner fetches that by itself.
    test('queue-processes-shm', queue_processes, args: [jobs, '--filter', 'processes/*killed*'],
        env: {'TEST_LINK': 'udp', 'TEST_KEYS': 'shm=auto,offload=0'}, suite: 'queue', timeout: 300)
    test('queue-large', queue_large, args: jobs, suite: 'queue', timeout: 300)
endif
