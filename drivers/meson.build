driver_sources = files('drivers.c')

subdir('common')
subdir('ethdev')
subdir('shm')
subdir('sim')
subdir('udp')
subdir('verbs')
