driver_sources += files('network.c', 'sim.c', 'wire.c')
