driver_sources += files('complaints.c', 'interface.c', 'monitor.c', 'queue.c', 'receive.c',
    'reel.c', 'route.c', 'socket.c', 'transmit.c', 'udp.c')
