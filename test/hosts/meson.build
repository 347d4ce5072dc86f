hosts = executable('hosts',
    'hosts.c', 'process.c', 'scene.c',
    'aliases.c', 'channels.c', 'crowds.c', 'errors.c', 'failures.c', 'greed.c', 'mtu.c', 'paths.c',
    'protection.c', '../security/keys.c',
    dependencies: fixture)

# The link's name has it skipped without root. Its tests mostly wait for timeouts, so many run at once.
test('hosts', hosts, args: '--jobs=6', env: {'TEST_LINK': 'af_packet'}, suite: 'hosts', timeout: 300)
