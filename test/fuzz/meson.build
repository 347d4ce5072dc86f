# See world.c, and for the last three, requests.c and answers.c.
world_wraps = []
foreach name : ['getaddrinfo', 'freeaddrinfo', 'getifaddrs', 'freeifaddrs', 'if_nametoindex',
    'socket', 'wf_hub_listen', 'rte_eal_hotplug_add', 'wf_key_file_read',
    'wf_requests_read', 'wf_answers_read', 'wharf_cq_wait']
    world_wraps += '-Wl,--wrap=' + name
endforeach

fuzz_targets = declare_dependency(
    link_whole: static_library('targets',
        'address.c', 'answers.c', 'config.c', 'descriptor.c', 'device.c', 'ethernet.c', 'forger.c',
        'key_file.c', 'packets.c', 'pipe.c', 'queue_lab.c', 'requests.c', 'requests_seeds.c',
        'sowing.c', 'speaker.c', 'stage.c', 'steps.c', 'target.c', 'world.c',
        objects: [protocol.extract_objects('busy.c', 'lab.c', 'porter.c', 'puppet.c', 'seeds.c'),
                  lan.extract_objects('frames.c'),
                  shm_library.extract_objects('mock.c', 'speech.c'),
                  fixture_library.extract_objects('bytes.c', 'check.c', 'check_calls.c')],
        include_directories: ['../common', '../lan', '../protocol', '../shm'],
        dependencies: [criterion_library, wharf_private_dep]),
    include_directories: '../common',
    link_args: world_wraps,
    dependencies: [criterion, wharf_private_dep])

replay = executable('replay', 'replay.c',
    c_args: '-DKEPT="@0@"'.format(meson.current_source_dir() / 'kept'),
    dependencies: fuzz_targets)

has_fuzzer = get_option('fuzzing') != 'none'
if has_fuzzer
    fuzzer = executable('fuzzer', 'fuzzer.c', link_args: '-fsanitize=fuzzer',
        dependencies: fuzz_targets)
endif

# How many inputs the short run tries.
foreach name, runs : {'address': 100000, 'descriptor': 30000, 'device': 50000, 'key_file': 10000,
    'ethernet': 5000, 'packets': 2000, 'sealed': 1500, 'forged': 1000, 'requests': 600,
    'answers': 800, 'pipe': 1000, 'config': 20000}
    test('replay-' + name, replay, args: name, suite: 'fuzz', timeout: 120)
    if has_fuzzer
        test('fuzz-' + name, find_program('fuzz.sh'),
            args: [meson.project_build_root(), name, '-seed=1', '-runs=@0@'.format(runs),
                   '-verbosity=0'],
            depends: [replay, fuzzer], suite: 'fuzz', timeout: 120)
    endif
endforeach
