capture = executable('capture', 'files.c', 'traffic.c',
    dependencies: [fixture, wharf_private_dep])

test('capture-files', capture, args: [jobs, '--filter', 'files/*'], env: {'TEST_LINK': 'sim'},
    suite: ['capture', 'threaded'], timeout: 300)
test('capture-ended', capture, args: ['--filter', 'ended/*'], env: {'TEST_LINK': 'sim'},
    suite: 'capture', timeout: 300)
foreach link, progress : {'ring': 'lcore', 'udp': 'inline', 'shm': 'inline'}
    test('capture-' + link, capture, args: [jobs, '--filter', 'traffic/*'],
        env: {'TEST_LINK': link, 'TEST_PROGRESS': progress},
        suite: link == 'ring' ? ['capture', 'threaded'] : 'capture', timeout: 300)
endforeach
