threaded = executable('threads', 'moving.c', 'sharing.c', 'sleeping.c', 'switches.c', 'traffic.c',
    'waking.c',
    dependencies: [fixture, threads])

foreach name, env : {
    'inline': {'TEST_PROGRESS': 'inline'},
    'lcore': {'TEST_PROGRESS': 'lcore'},
    'lcore-damaged': {'TEST_PROGRESS': 'lcore', 'TEST_DAMAGE': damage},
}
    test('threads-' + name, threaded, env: env, suite: ['threads', 'threaded'], timeout: 300)
endforeach

# On sockets nobody naps, so a wake-up that is lost stays lost.
test('threads-udp', threaded, args: ['--filter', '@(waking/no_wake_up*|moving/*)'],
    env: {'TEST_LINK': 'udp'}, suite: ['threads', 'threaded'], timeout: 300)
test('threads-dozing', executable('dozing', 'dozing.c', 'switches.c', dependencies: [fixture, threads]),
    args: jobs, env: {'TEST_LINK': 'udp'}, suite: ['threads', 'threaded'], timeout: 300)
