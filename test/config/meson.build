config_tests = executable('config', 'format.c', 'library.c', 'programs.c', '../perf/program.c',
    include_directories: '../perf',
    dependencies: [criterion, wharf_private_dep, jansson])

test('config', config_tests,
    args: [jobs, '--filter', get_option('b_sanitize') == 'thread' ? 'library/threads*' : '*'],
    env: {
        'SOURCE': meson.project_source_root(),
        'HELLO': hello.full_path(),
        'PERF': wharf_perf.full_path(),
        'WHARF': wharf_cli.full_path(),
        'WHARFD': wharfd.full_path(),
    },
    depends: [hello, wharf_cli, wharf_perf, wharfd],
    suite: ['config', 'threaded'],
    timeout: 300)
