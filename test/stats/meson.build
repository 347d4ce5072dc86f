stats_tests = executable('stats', 'boards.c', 'exact.c', 'published.c', 'rows.c',
    dependencies: [fixture, threads, wharf_private_dep])
stats_environment = {
    'MANUAL': meson.project_source_root() / 'docs/monitoring.md',
    'LIBWHARF': libwharf.full_path(),
}

test('stats', stats_tests, args: jobs, env: stats_environment + {'TEST_LINK': 'udp'},
    depends: libwharf, suite: ['stats', 'threaded'], timeout: 300)
test('stats-lcore', stats_tests, args: [jobs, '--filter', '@(exact|published)/*'],
    env: {'TEST_LINK': 'shm', 'TEST_PROGRESS': 'lcore'},
    suite: ['stats', 'threaded'], timeout: 300)

test('stats-commands',
    executable('stats-commands', 'commands.c', 'privileged.c', 'telemetry.c', 'top.c',
        '../cli/owner.c', '../perf/program.c',
        include_directories: include_directories('../cli', '../perf'),
        dependencies: [fixture, jansson]),
    args: jobs,
    env: {
        'WHARF': quick_wharf.full_path(),
        'WHARFD': wharfd.full_path(),
        'PERF': wharf_perf.full_path(),
    },
    depends: [quick_wharf, wharfd, wharf_perf],
    suite: 'stats', timeout: 300)
