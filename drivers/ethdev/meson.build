driver_sources += files('claim.c', 'datapath.c', 'ethdev.c', 'ring_pair.c')
