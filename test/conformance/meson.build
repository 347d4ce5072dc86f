conformance = executable('conformance',
    'endpoints.c', 'failures.c', 'holding.c', 'links.c', 'lists.c', 'memory.c', 'messages.c',
    'peers.c', 'progress.c', 'queues.c', 'raw.c', 'refusals.c', 'sizes.c',
    dependencies: fixture)

# Each link runs clean in both progress modes, and damaged in the one that is named here.
links = {'ring': 'inline', 'memif': 'lcore', 'af_packet': 'inline', 'sim': 'lcore'}
foreach link, damaged_progress : links
    foreach progress : ['inline', 'lcore']
        name = link + '-' + progress
        env = {'TEST_LINK': link, 'TEST_PROGRESS': progress}
        suites = link in ['ring', 'sim'] ? ['conformance', 'threaded'] : ['conformance']

        test(name, conformance, env: env, args: jobs, suite: suites, timeout: 300)
        if progress == damaged_progress
            test(name + '-damaged', conformance, env: env + {'TEST_DAMAGE': damage},
                args: jobs, suite: suites, timeout: 300)
        endif
    endforeach
endforeach

test('wire', executable('wire', 'wire.c', dependencies: fixture),
    suite: 'conformance', timeout: 300)

processes = executable('processes', 'processes.c', dependencies: fixture)
test('processes-memif', processes, env: {'TEST_LINK': 'memif'},
    args: ['--filter', 'processes/!(restarted*)'], suite: 'conformance', timeout: 300)
test('processes-af_packet', processes, env: {'TEST_LINK': 'af_packet'},
    suite: 'conformance', timeout: 300)

large = executable('large', 'large.c', dependencies: fixture)
if not sanitized
    test('large', large, suite: 'conformance', timeout: 300)
endif
