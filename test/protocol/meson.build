protocol = executable('protocol',
    'busy.c',
    'complaints.c', 'connection.c', 'format.c', 'fuzz.c', 'handshake.c', 'kinds.c', 'lab.c',
    'limits.c',
    'malformed.c', 'moving.c', 'narrows.c', 'operations.c', 'passing.c', 'pingpong.c', 'puppet.c',
    'reliability.c', 'retiring.c', 'seeds.c', 'signs.c', 'words.c',
    dependencies: [fixture, wharf_private_dep])

test('protocol', protocol, args: jobs, suite: 'protocol', timeout: 300)
