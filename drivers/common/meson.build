driver_sources += files('impair.c', 'pool.c', 'spec.c')
