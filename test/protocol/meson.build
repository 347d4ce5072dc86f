protocol = executable('protocol',
    'connection.c', 'format.c', 'fuzz.c', 'handshake.c', 'kinds.c', 'lab.c', 'malformed.c',
    'operations.c', 'passing.c', 'pingpong.c', 'puppet.c', 'reliability.c', 'seeds.c',
    dependencies: [fixture, wharf_private_dep])

test('protocol', protocol, args: jobs, suite: 'protocol', timeout: 300)
