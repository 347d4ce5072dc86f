# So that no header is missed. The file is written only if it would differ.
functions = custom_target('functions',
    output: 'functions.inc', capture: true, build_always_stale: true,
    command: ['sh', '-c', 'awk -f "$0" "$1"/*.h', files('functions.awk'),
        meson.project_source_root() / 'lib/include/wharf'])

api = executable('api', 'address.c', 'arguments.c', 'device.c', 'eal.c', 'options.c', 'port_events.c',
    'combinations.c', 'request.c', 'region.c', 'telling.c', 'waiting.c',
    'key_file.c', 'kinds.c', 'policy.c', 'sandbox.c', 'uniform.c', functions,
    link_args: '-Wl,--wrap=rte_eal_alarm_set',
    dependencies: [fixture, threads, wharf_private_dep])

# With every plugin, since what EAL's start does to a process is among the things tested.
test('api', api, args: jobs, env: {'TEST_PLUGINS': 'all'}, suite: 'api', timeout: 300)
