api = executable('api', 'address.c', 'arguments.c', 'device.c', 'eal.c', 'options.c', 'port_events.c',
    'combinations.c', 'request.c', 'region.c', 'telling.c', 'waiting.c',
    'kinds.c',
    dependencies: [fixture, threads, wharf_private_dep])

test('api', api, args: jobs, suite: 'api', timeout: 300)
