driver_sources += files('claim.c', 'datapath.c', 'ethdev.c', 'monitor.c', 'ring_pair.c')
