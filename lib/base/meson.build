library_sources += files(
    'address.c',
    'deque.c',
    'eal.c',
    'eal_line.c',
    'eal_voice.c',
    'error.c',
    'heap.c',
    'key_file.c',
    'key_text.c',
    'keygen.c',
    'lock.c',
    'lookup.c',
    'ranges.c',
    'resolver.c',
    'ring.c',
    'shared.c',
    'sized.c',
    'sleeper.c',
    'store.c',
    'table.c',
    'thread.c',
)

lock_source = files('lock.c')
quantity_source = files('quantity.c')
