names = executable('names', 'directory.c', 'following.c', 'lookup.c',
    dependencies: [fixture, threads])

# Most of each test is waiting for a name to come into doubt.
foreach progress, suites : {'inline': ['names'], 'lcore': ['names', 'threaded']}
    test('names-' + progress, names, args: '--jobs=12', suite: suites, timeout: 300,
        env: {'TEST_ROOT': '1', 'TEST_PROGRESS': progress})
endforeach
