library_sources += files(
    'ack.c',
    'channel.c',
    'congestion.c',
    'handshake.c',
    'intake.c',
    'loss.c',
    'narrows.c',
    'packet.c',
    'timer.c',
)
