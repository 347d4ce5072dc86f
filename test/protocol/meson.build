protocol = executable('protocol',
    'format.c', 'fuzz.c', 'handshake.c', 'lab.c', 'malformed.c', 'pingpong.c', 'puppet.c',
    'reliability.c',
    dependencies: [fixture, wharf_private_dep])

test('protocol', protocol, args: jobs, suite: 'protocol', timeout: 300)
