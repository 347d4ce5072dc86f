driver_sources += files('sim.c')
