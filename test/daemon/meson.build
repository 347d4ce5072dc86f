daemon_tests = executable('daemon',
    'access.c', 'configuration.c', 'daemon.c', 'serving.c', 'settings.c', 'stopping.c',
    '../perf/program.c',
    include_directories: '../perf',
    dependencies: [criterion, app_dep, jansson])

# ThreadSanitizer gets the tests in which the daemon's threads meet.
chosen = get_option('b_sanitize') == 'thread' ? '@(stopping/*|access/sighup*)' : '*'

test('daemon', daemon_tests,
    args: [jobs, '--filter', chosen],
    env: {
        'SOURCE': meson.project_source_root(),
        'PERF': wharf_perf.full_path(),
        'WHARFD': wharfd.full_path(),
    },
    depends: [wharf_perf, wharfd],
    suite: ['daemon', 'threaded'],
    timeout: 300)
