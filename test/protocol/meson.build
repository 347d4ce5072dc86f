protocol = executable('protocol',
    'busy.c',
    'complaints.c', 'connection.c', 'format.c', 'fuzz.c', 'handover.c', 'handshake.c', 'kinds.c',
    'lab.c',
    'leases.c', 'libraries.c', 'limits.c', 'loans.c', 'long_moves.c', 'malformed.c', 'moving.c',
    'narrows.c', 'operations.c', 'passing.c', 'pingpong.c', 'porter.c', 'puppet.c', 'rails.c',
    'reliability.c', 'retiring.c', 'seeds.c', 'signs.c', 'words.c',
    dependencies: [fixture, wharf_private_dep])

test('protocol', protocol, args: jobs, suite: 'protocol', timeout: 300)
