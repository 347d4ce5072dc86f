library_sources += files(
    'ack.c',
    'channel.c',
    'handshake.c',
    'loss.c',
    'packet.c',
    'timer.c',
)
