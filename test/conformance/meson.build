conformance = executable('conformance',
    'arming.c', 'atomics.c', 'attributes.c', 'cancel.c', 'connections.c', 'counters.c', 'draining.c',
    'endpoint_tokens.c', 'endpoints.c', 'failures.c', 'groups.c', 'handover.c', 'holding.c',
    'links.c', 'lists.c',
    'memory.c', 'messages.c', 'multi.c', 'notices.c', 'order.c', 'peek.c', 'peers.c', 'posting.c',
    'priorities.c', 'progress.c', 'queues.c', 'raw.c', 'refusals.c', 'regions.c', 'retry.c',
    'sets.c', 'shared_queues.c', 'sizes.c', 'states.c', 'strides.c', 'tagged.c', 'unreliable.c',
    'watching.c',
    dependencies: fixture)

# Each link runs damaged in the first progress mode, and clean in the second. Sanitizers make EAL
# slow to start, so they get one damaged run in each mode.
links = {
    'ring': ['lcore', 'inline'],
    'memif': ['inline', 'lcore'],
    'af_packet': ['lcore', 'inline'],
    'udp': ['inline', 'lcore'],
    'sim': ['inline', 'lcore'],
}
# Protection is above the drivers, so each link has it in one of its two runs.
damaged_policies = {'ring': 'encrypted', 'udp': 'signed', 'sim': 'encrypted'}
clean_policies = {'memif': 'encrypted', 'af_packet': 'signed'}
# ThreadSanitizer is slower still, and gets the families in which threads meet.
families = 'arming|connections|counters|endpoints|groups|handover|messages|notices|progress|regions|sets|states'
chosen = get_option('b_sanitize') == 'thread' ? '@(' + families + ')/*' : '*'
foreach link, modes : links
    if not sanitized or link in ['ring', 'udp']
        test('-'.join([link, modes[0], 'damaged']), conformance,
            args: [jobs, '--filter', chosen], timeout: 300,
            env: {'TEST_LINK': link, 'TEST_PROGRESS': modes[0], 'TEST_DAMAGE': damage}
                + (link in damaged_policies ? {'TEST_POLICY': damaged_policies[link]} : {}),
            suite: link == 'ring' ? ['conformance', 'threaded'] : 'conformance')
    endif
    if not sanitized
        test('-'.join([link, modes[1]]), conformance, args: jobs, timeout: 300,
            env: {'TEST_LINK': link, 'TEST_PROGRESS': modes[1]}
                + (link in clean_policies ? {'TEST_POLICY': clean_policies[link]} : {}),
            suite: 'conformance')
    endif
endforeach

# The simulated device moves whatever is longer than a packet, as an RDMA NIC would.
test('sim-offloading', conformance, args: [jobs, '--filter', chosen], timeout: 300,
    env: {'TEST_LINK': 'sim', 'TEST_KEYS': 'offload=2K', 'TEST_DAMAGE': damage},
    suite: 'conformance')

# Channels on shared memory are lossless, and go by other code than any network's.
test('shm-lcore', conformance, args: [jobs, '--filter', chosen], timeout: 300,
    env: {'TEST_LINK': 'shm', 'TEST_PROGRESS': 'lcore'}, suite: ['conformance', 'threaded'])
if not sanitized
    test('udp-shm-offloading', conformance, args: jobs, timeout: 300,
        env: {'TEST_LINK': 'udp', 'TEST_KEYS': 'shm=auto,offload=2K'}, suite: 'conformance')
    # Each of these changes only how a packet gets in and out of its pipe.
    foreach name, env : {'encrypted': {'TEST_POLICY': 'encrypted'}, 'damaged': {'TEST_DAMAGE': damage}}
        test('shm-' + name, conformance, timeout: 300,
            args: [jobs, '--filter', '@(failures|memory|messages|raw|unreliable)/*'],
            env: env + {'TEST_LINK': 'shm'}, suite: 'conformance')
    endforeach
endif

test('wire', executable('wire', 'wire.c', dependencies: fixture),
    suite: 'conformance', timeout: 300)

test('readdressing', executable('readdressing', 'readdressing.c', dependencies: fixture),
    env: {'TEST_LINK': 'af_packet'}, suite: 'conformance', timeout: 300)

processes = executable('processes', 'processes.c', dependencies: fixture)
test('processes-memif', processes, env: {'TEST_LINK': 'memif'},
    args: ['--filter', 'processes/!(restarted*)'], suite: 'conformance', timeout: 300)
test('processes-udp', processes, env: {'TEST_LINK': 'udp'}, suite: 'conformance', timeout: 300)
test('processes-af_packet', processes, env: {'TEST_LINK': 'af_packet'},
    suite: 'conformance', timeout: 300)

large = executable('large', 'large.c', dependencies: fixture)
if not sanitized
    test('large', large, suite: 'conformance', timeout: 300)
    test('large-shm', large, args: ['--filter', 'large/@(*_a_byte|offset*)'],
        env: {'TEST_LINK': 'shm'}, suite: 'conformance', timeout: 300)
    test('processes-shm', processes, args: jobs, env: {'TEST_LINK': 'shm'}, suite: 'conformance',
        timeout: 300)
endif
