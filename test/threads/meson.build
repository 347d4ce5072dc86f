threaded = executable('threads', 'moving.c', 'sharing.c', 'sleeping.c', 'traffic.c',
    'waking.c',
    dependencies: [fixture, threads])

foreach name, env : {
    'inline': {'TEST_PROGRESS': 'inline'},
    'lcore': {'TEST_PROGRESS': 'lcore'},
    'lcore-damaged': {'TEST_PROGRESS': 'lcore', 'TEST_DAMAGE': damage},
}
    test('threads-' + name, threaded, env: env, suite: ['threads', 'threaded'], timeout: 300)
endforeach
