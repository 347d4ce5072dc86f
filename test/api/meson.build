api = executable('api', 'address.c', 'arguments.c', 'device.c', 'eal.c', 'options.c', 'port_events.c',
    'combinations.c', 'request.c', 'region.c', 'telling.c', 'waiting.c',
    'key_file.c', 'kinds.c', 'policy.c', 'sandbox.c',
    dependencies: [fixture, threads, wharf_private_dep])

# With every plugin, since what EAL's start does to a process is among the things tested.
test('api', api, args: jobs, env: {'TEST_PLUGINS': 'all'}, suite: 'api', timeout: 300)
