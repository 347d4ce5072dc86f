queue_simulator = executable('queue-simulator',
    files('action.c', 'blocking.c', 'cause.c', 'census.c', 'claims.c', 'clients.c', 'cluster.c',
          'entries.c', 'events.c', 'history.c', 'life.c', 'mishap.c', 'plan.c', 'quiet.c',
          'requests.c', 'scenario.c', 'sweep.c', 'test_queues.c', 'verdict.c', 'workload.c'),
    c_args: ['-DDEFAULT_SEEDS=@0@'.format(sanitized ? 25 : 400),
             '-DSIM_PROGRAM="@0@"'.format(meson.current_build_dir() / 'queue-simulator')],
    link_args: ['-Wl,--wrap=wharf_cq_wait,--wrap=wharf_cq_interrupt,--wrap=wharf_cq_close',
                '-Wl,--wrap=wf_queue_random'],
    dependencies: trial)

# No limit, as any number of seeds may be asked for: each seed has its own.
test('queue-simulator', queue_simulator, suite: 'sim', timeout: 0)
