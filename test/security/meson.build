security = executable('security',
    '../protocol/lab.c', '../protocol/puppet.c',
    'audit.c', 'inert.c', 'keys.c', 'outsider.c', 'reference.c', 'stage.c', 'wiretap.c',
    'agreement.c', 'captures.c', 'changeover.c', 'handshakes.c', 'lives.c', 'policies.c',
    'replays.c', 'strangers.c', 'tampering.c', 'tokens.c', 'vectors.c', 'wiping.c',
    include_directories: '../protocol',
    dependencies: [fixture, libcrypto, wharf_private_dep])

test('security', security, args: jobs, suite: 'security', timeout: 300)

test('security-reloading',
    executable('reloading', '../threads/traffic.c', 'keys.c', 'reloading.c',
        include_directories: '../threads', dependencies: [fixture, threads]),
    env: {'TEST_PROGRESS': 'lcore'}, suite: ['security', 'threaded'], timeout: 300)
