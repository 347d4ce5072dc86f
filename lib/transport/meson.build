library_sources += files(
    'ack.c',
    'channel.c',
    'checksum.c',
    'congestion.c',
    'handshake.c',
    'intake.c',
    'keyring.c',
    'loss.c',
    'narrows.c',
    'packet.c',
    'shield.c',
    'timer.c',
)
