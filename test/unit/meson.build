unit = executable('unit', 'access.c', 'checksum.c', 'deque.c', 'heap.c', 'pipe_ring.c', 'ranges.c',
    'store.c', 'table.c', 'timers.c', dependencies: [criterion, threads, wharf_private_dep])

test('unit', unit, suite: ['unit', 'threaded'], timeout: 120)
