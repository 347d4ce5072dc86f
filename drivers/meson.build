driver_sources = files('drivers.c')

subdir('common')
subdir('ethdev')
subdir('sim')
subdir('udp')
subdir('verbs')
