driver_sources += files('alone.c', 'hub.c', 'mapping.c', 'meet.c', 'mover.c', 'options.c', 'pipe.c')
