driver_sources += files('pool.c', 'spec.c')
