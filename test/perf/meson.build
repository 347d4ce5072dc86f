# wharf-perf's own objects, over a Wharf that misbehaves on request.
perf_objects = wharf_perf.extract_all_objects(recursive: false)
faulty_perf = executable('faulty-perf', 'faulty.c',
    objects: perf_objects,
    include_directories: perf_includes,
    link_args: '-Wl,--wrap=wharf_post,--wrap=wharf_send,--wrap=wharf_cq_poll',
    dependencies: perf_dependencies)
faulty_queue_perf = executable('faulty-queue-perf', 'faulty_queue.c',
    objects: perf_objects,
    link_args: '-Wl,--wrap=wharf_queue_client_post',
    dependencies: perf_dependencies)

perf_tests = executable('perf',
    'capturing.c', 'histogram.c', 'keygen.c', 'measuring.c', 'operations.c', 'program.c', 'prompt.c',
    'protection.c', 'queues.c', 'scripts.c', 'serving.c', 'sockets.c', 'usage.c', 'verifying.c',
    objects: wharf_perf.extract_objects(perf_histogram),
    include_directories: perf_includes,
    dependencies: [criterion, jansson])

# ThreadSanitizer gets the tests in which most threads meet.
chosen = get_option('b_sanitize') == 'thread' ? '@(prompt/*|verifying/writes)' : '*'

# Each program under test spins on two cores, so few run at once.
test('perf', perf_tests,
    args: ['--jobs=2', '--filter', chosen],
    env: {
        'BUILD': meson.project_build_root(),
        'SOURCE': meson.project_source_root(),
        'WHARF': wharf_cli.full_path(),
        'PERF': wharf_perf.full_path(),
        'FAULTY_PERF': faulty_perf.full_path(),
        'FAULTY_QUEUE_PERF': faulty_queue_perf.full_path(),
    },
    depends: [wharf_cli, wharf_perf, faulty_perf, faulty_queue_perf, hello],
    suite: ['perf', 'threaded'],
    is_parallel: false,
    timeout: 300)
