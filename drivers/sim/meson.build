driver_sources += files('fabric.c', 'mover.c', 'network.c', 'piece.c', 'sim.c', 'socket.c', 'wire.c')
