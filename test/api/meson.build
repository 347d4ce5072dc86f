api = executable('api', 'address.c', 'arguments.c', 'device.c', 'eal.c', 'options.c', 'request.c',
    'waiting.c',
    dependencies: [fixture, threads])

test('api', api, args: jobs, suite: 'api', timeout: 300)
