# Runs in the test VM: see docs/vm.md. Emulation is slow enough without a sanitizer.
if sanitized
    subdir_done()
endif

nics = executable('nics', 'nics.c', dependencies: fixture)

# Each loop of a device takes a queue. On a hub virtio has one, e1000e two, and vmxnet3 enough.
need_two_queues = '|'.join([
    'connections/one_listener_takes_many_callers_at_once',
    'endpoints/any_of_a_device_reaches_its_regions',
    'failures/request_waits_for_its_peer_to_come_up',
    'failures/silence_fails_each_request_once_and_spares_other_peers',
    'groups/requests_go_to_each_member_in_turn_or_by_hint',
    'groups/resolving_again_shows_who_has_left_or_failed',
    'handover/*',
    'holding/credit_is_taken_back_from_an_idle_sender',
    'order/prerequisite_may_be_to_another_peer',
    'peers/departed_guest_is_dropped_unless_inserted',
    'priorities/any_can_answer_a_client_that_does_not_listen',
    'regions/invalidation_stops_another_loops_write',
    'tagged/directed_receive_fails_when_its_peer_is_removed_silent_or_closed',
])
need_three_queues = '|'.join([
    'endpoints/on_several_loops_of_a_device_all_reach_each_other',
    'regions/invalidation_closes_every_loop_until_renewal',
])
fit_virtio = '!(@0@|@1@)'.format(need_two_queues, need_three_queues)
fit_e1000e = '!(@0@)'.format(need_three_queues)

# A test costs far more here, so CI has those that can tell something about a driver.
# Frames of each size and kind, in bursts:
frames = ['links/*', 'raw/*', 'memory/every_size_*', 'messages/every_size_*', 'messages/long_ones_*',
    'unreliable/messages_arrive_*']
# Sleeping and waking, classes of traffic, and neighbours that go and come back:
port_life = ['arming/gives_epoll_*', 'progress/*', 'priorities/urgent_*', 'failures/client_comes_*',
    'failures/closed_peer_*', 'peers/two_listeners_*']
# Frames that must reach the right one of two queues:
steering = ['connections/one_listener_*', 'endpoints/any_of_a_device_*', 'groups/requests_go_*']
# Each kind of transfer that a rail takes, its order among frames, and each way to cut it short:
rails = ['connections/carry_*', 'counters/remote_read_*', 'holding/past_hold_bytes_*',
    'multi/messages_are_packed_*', 'peek/claim_*', 'tagged/tag_and_immediate_*',
    'memory/finished_write_*', 'memory/message_follows_*', 'memory/read_sees_*',
    'messages/short_receive_*', 'notices/immediate_follows_*', 'notices/word_changes_*',
    'order/fence_*', 'order/ordered_*', 'atomics/each_counts_once_*',
    'cancel/cancelled_write_*', 'endpoints/closing_a_sender_*', 'failures/silen*',
    'refusals/deregistering_*', 'states/error_stops_*', need_three_queues]
any_of = '@(@0@)'

each = files('each.sh')

# Each run is a VM of its own: its name, then its environment and its command.
vm_runs = {
    # CI runs these.
    'vm': {
        'virtio': [{'TEST_LINK': 'virtio'}, [each, nics, jobs, 'then',
            conformance, jobs, '--filter', any_of.format('|'.join(frames + port_life))]],
        'e1000e': [{'TEST_LINK': 'e1000e'}, [each, nics, jobs, 'then',
            conformance, jobs, '--filter', any_of.format('|'.join(['links/*', 'raw/*'] + steering))]],
        'vmxnet3': [{'TEST_LINK': 'vmxnet3'}, [each, nics, jobs, 'then', 'env', 'TEST_PROGRESS=lcore',
            conformance, jobs, '--filter', '@(links/*|' + need_three_queues + ')']],
    },
    'vm-full': {
        'virtio-all': [{'TEST_LINK': 'virtio'}, [conformance, jobs, '--filter', fit_virtio]],
        'virtio-damaged': [{'TEST_LINK': 'virtio', 'TEST_DAMAGE': damage},
            [conformance, jobs, '--filter', fit_virtio]],
        'e1000e-all': [{'TEST_LINK': 'e1000e'}, [conformance, jobs, '--filter', fit_e1000e]],
        'vmxnet3-all': [{'TEST_LINK': 'vmxnet3'}, [conformance, jobs]],
    },
}

if ibverbs.found()
    # A low `offload` gives most tests a rail. One run takes each of the driver's fallbacks.
    verbs = {'TEST_LINK': 'verbs'}
    lossy_verbs = verbs + {'TEST_KEYS': 'offload=4K', 'TEST_DAMAGE': damage}
    lossy_conformance = [files('../verbs/lossy.sh'), conformance, jobs]
    vm_runs += {
        'vm': vm_runs['vm'] + {
            'verbs-lossy': [lossy_verbs,
                lossy_conformance + ['--filter', any_of.format('|'.join(frames + port_life + rails))]],
            'verbs-offload': [verbs, [each, offload, jobs, 'then', processes, jobs,
                'then', 'env', 'TEST_KEYS=classic=1,windows=0', 'TEST_PROGRESS=lcore', offload, jobs,
                'then', mishaps, '--jobs=1', 'then', files('../verbs/perf.sh'), wharf_perf]],
        },
        'vm-full': vm_runs['vm-full'] + {
            'verbs': [verbs, [conformance, jobs]],
            'verbs-lossy-all': [lossy_verbs, lossy_conformance],
            'verbs-lcore': [verbs + {'TEST_KEYS': 'offload=1K', 'TEST_PROGRESS': 'lcore'},
                [conformance, jobs]],
            'verbs-queues': [verbs, [queue_tests, jobs]],
            'verbs-encrypted': [verbs + {'TEST_POLICY': 'encrypted'}, [conformance, jobs]],
        },
    }
endif

# One at a time, as each has two CPUs. vm.sh keeps the time, so that it can show the console.
vm = find_program('vm.sh')
foreach suite, runs : vm_runs
    foreach name, run : runs
        test(name, vm, env: run[0], args: run[1], suite: suite, is_parallel: false, timeout: 0)
    endforeach
endforeach

test('runner', find_program('runner.sh'), suite: 'vm', is_parallel: false, timeout: 0)
