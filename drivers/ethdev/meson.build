# Driving a port.
driver_sources += files('claim.c', 'datapath.c', 'diagnose.c', 'ethdev.c', 'filter.c', 'interface.c',
    'monitor.c', 'ring_pair.c', 'setup.c')

# Being a host on its network.
driver_sources += files('arp.c', 'frame.c', 'icmp.c', 'lan.c', 'ndp.c', 'neighbour.c', 'route.c',
    'station.c')

# Sharing a port that the program drives.
driver_sources += files('feed.c', 'guest.c', 'hosted.c')
