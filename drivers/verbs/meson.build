if ibverbs.found()
    driver_sources += files('buffers.c', 'directory.c', 'loopback.c', 'memory.c', 'monitor.c',
        'neighbour.c', 'pair.c', 'port.c', 'post.c', 'queue.c', 'rail.c', 'receive.c', 'sleep.c',
        'transmit.c', 'verbs.c', 'wire.c')
else
    driver_sources += files('absent.c')
endif
