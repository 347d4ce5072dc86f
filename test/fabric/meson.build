fabric_common = static_library('fabric_common',
    files('all_to_all.c', 'clients.c', 'fabric.c', 'figures.c', 'idle.c', 'options.c',
          'stream.c', '../common/bytes.c', '../common/check.c', '../common/check_calls.c'),
    include_directories: '../common',
    dependencies: wharf_private_dep)

fabric = executable('fabric',
    files('incast.c', 'main.c', 'path.c', 'priority.c'),
    include_directories: '../common',
    link_with: fabric_common,
    dependencies: wharf_private_dep)

test('fabric',
    executable('test_fabric',
        files('test_congestion.c', 'test_credit.c', 'test_peers.c'),
        c_args: '-DSANITIZED=@0@'.format(sanitized.to_int()),
        include_directories: '../common',
        link_with: fabric_common,
        dependencies: [wharf_private_dep, criterion]),
    suite: 'sim', timeout: 120)
