driver_sources += files('fabric.c', 'network.c', 'sim.c', 'socket.c', 'wire.c')
