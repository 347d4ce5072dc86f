# wharf's own objects, with the tests' shorter start of EAL.
quick_wharf = executable('quick-wharf',
    objects: wharf_cli.extract_all_objects(recursive: false),
    dependencies: [app_dep, jansson, threads, criterion.partial_dependency(links: true)])

cli_tests = executable('cli',
    'get.c', 'info.c', 'life.c', 'owner.c', 'ping.c', 'put.c', 'terminal.c', 'usage.c',
    '../perf/program.c',
    objects: wharf_cli.extract_objects(cli_advice),
    include_directories: [cli_includes, include_directories('../perf')],
    dependencies: [fixture, jansson])

test('cli', cli_tests,
    args: jobs,
    env: {
        'WHARF': quick_wharf.full_path(),
        'WHOLE_WHARF': wharf_cli.full_path(),
        'PERF': wharf_perf.full_path(),
    },
    depends: [quick_wharf, wharf_cli, wharf_perf],
    suite: 'cli',
    timeout: 300)
