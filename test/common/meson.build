fixture = declare_dependency(
    link_whole: static_library('fixture',
        'bytes.c', 'check.c', 'fixture.c', 'job.c', 'kinds.c', 'main.c', 'namespace.c',
        'network.c', 'side.c',
        dependencies: [criterion_library, wharf_private_dep]),
    include_directories: '.',
    dependencies: [criterion, wharf_dep])

damage = 'loss=2%,dup=2%,reorder=2%,corrupt=2%,seed=1'
