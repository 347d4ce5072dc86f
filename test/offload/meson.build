offload = executable('offload', 'direct.c', 'loans.c', 'offload.c', dependencies: fixture)
mishaps = executable('mishaps', 'mishaps.c', 'offload.c', dependencies: fixture)

foreach mode : ['inline', 'lcore']
    test('offload-sim-' + mode, offload, args: jobs, timeout: 300,
        env: {'TEST_LINK': 'sim', 'TEST_PROGRESS': mode},
        suite: mode == 'lcore' ? ['offload', 'threaded'] : 'offload')
endforeach

test('offload-huge', executable('huge', 'huge.c', 'offload.c', dependencies: fixture),
    env: {'TEST_LINK': 'sim'}, suite: 'offload')
