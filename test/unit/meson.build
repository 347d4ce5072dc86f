unit = executable('unit', 'access.c', 'checksum.c', 'deque.c', 'heap.c', 'ranges.c', 'store.c', 'table.c',
    'timers.c', dependencies: [criterion, wharf_private_dep])

test('unit', unit, suite: ['unit', 'threaded'], timeout: 120)
