udp_tests = executable('udp', 'bare.c', 'loopback.c', 'networked.c', 'reel.c',
    dependencies: [fixture, wharf_private_dep])

test('udp-loopback', udp_tests, args: [jobs, '--filter', 'loopback/*'], suite: 'udp', timeout: 300)
test('udp-reel', udp_tests, args: [jobs, '--filter', 'reel/*'], suite: 'udp', timeout: 300)
test('udp-networked', udp_tests, args: [jobs, '--filter', 'networked/*'], env: {'TEST_ROOT': '1'},
    suite: ['udp', 'threaded'], timeout: 300)
