shm_library = static_library('shm-stage',
    'holdings.c', 'mock.c', 'speech.c', 'stage.c', '../hosts/process.c',
    include_directories: '../common',
    dependencies: [criterion_library, wharf_private_dep])
shm_stage = declare_dependency(link_with: shm_library, dependencies: [fixture, wharf_private_dep])

test('shm', executable('shm',
        'kernel.c',
        'allocating.c', 'choosing.c', 'copies.c', 'crashes.c', 'crowds.c', 'descriptors.c',
        'garbage.c', 'hellos.c', 'revoking.c', 'scribbling.c', 'silence.c', 'sleeping.c', 'windows.c',
        link_args: '-Wl,--wrap=process_vm_readv', dependencies: shm_stage),
    args: jobs, suite: 'shm', timeout: 300)

test('shm-strangers', executable('shm-strangers', 'strangers.c', dependencies: shm_stage),
    args: jobs, env: {'TEST_ROOT': '1'}, suite: 'shm', timeout: 300)
