fixture_library = static_library('fixture',
    'bytes.c', 'check.c', 'check_calls.c', 'child.c', 'fixture.c', 'job.c', 'kinds.c', 'main.c',
    'memory_cap.c', 'namespace.c', 'network.c', 'pci.c', 'recording.c', 'side.c', 'vm.c',
    c_args: '-DSANITIZED=@0@'.format(sanitized.to_int()),
    dependencies: [criterion_library, wharf_private_dep])

fixture = declare_dependency(
    link_whole: fixture_library,
    include_directories: '.',
    dependencies: [criterion, wharf_dep])

damage = 'loss=2%,dup=2%,reorder=2%,corrupt=2%,seed=1'
