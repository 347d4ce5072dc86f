library_sources += files(
    'address.c',
    'deque.c',
    'eal.c',
    'error.c',
    'ranges.c',
    'ring.c',
    'sized.c',
    'store.c',
    'table.c',
    'thread.c',
)
