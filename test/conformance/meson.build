conformance = executable('conformance',
    'endpoints.c', 'failures.c', 'holding.c', 'links.c', 'lists.c', 'memory.c', 'messages.c',
    'peers.c', 'progress.c', 'queues.c', 'raw.c', 'refusals.c', 'sizes.c',
    'atomics.c', 'notices.c', 'regions.c', 'strides.c',
    'arming.c', 'counters.c', 'sets.c',
    'cancel.c', 'multi.c', 'order.c', 'peek.c', 'posting.c', 'retry.c', 'tagged.c',
    'attributes.c', 'connections.c', 'endpoint_tokens.c', 'groups.c', 'priorities.c',
    'shared_queues.c', 'states.c', 'unreliable.c', 'watching.c',
    dependencies: fixture)

# Each link runs clean in both progress modes, and damaged in the one that is named here.
# Sanitizers make EAL slow to start, so they get the damaged runs alone.
links = {'ring': 'lcore', 'memif': 'inline', 'af_packet': 'lcore', 'sim': 'inline'}
foreach link, damaged_progress : links
    test('-'.join([link, damaged_progress, 'damaged']), conformance, args: jobs, timeout: 300,
        env: {'TEST_LINK': link, 'TEST_PROGRESS': damaged_progress, 'TEST_DAMAGE': damage},
        suite: link == 'ring' ? ['conformance', 'threaded'] : 'conformance')
    foreach progress : sanitized ? [] : ['inline', 'lcore']
        test('-'.join([link, progress]), conformance, args: jobs, timeout: 300,
            env: {'TEST_LINK': link, 'TEST_PROGRESS': progress}, suite: 'conformance')
    endforeach
endforeach

test('wire', executable('wire', 'wire.c', dependencies: fixture),
    suite: 'conformance', timeout: 300)

test('readdressing', executable('readdressing', 'readdressing.c', dependencies: fixture),
    env: {'TEST_LINK': 'af_packet'}, suite: 'conformance', timeout: 300)

processes = executable('processes', 'processes.c', dependencies: fixture)
test('processes-memif', processes, env: {'TEST_LINK': 'memif'},
    args: ['--filter', 'processes/!(restarted*)'], suite: 'conformance', timeout: 300)
test('processes-af_packet', processes, env: {'TEST_LINK': 'af_packet'},
    suite: 'conformance', timeout: 300)

large = executable('large', 'large.c', dependencies: fixture)
if not sanitized
    test('large', large, suite: 'conformance', timeout: 300)
endif
