# For any program that runs seeds.
trial = declare_dependency(
    link_with: static_library('trial', 'buffer.c', 'due.c', 'report.c', 'trial.c',
        dependencies: [wharf_private_dep, criterion_library]),
    include_directories: '.',
    dependencies: [wharf_private_dep, criterion])

simulator = executable('simulator',
    files('action.c', 'arrivals.c', 'cancel.c', 'cause.c', 'cells.c', 'cluster.c',
          'connections.c', 'counters.c', 'describe.c', 'ending.c', 'express.c', 'grants.c',
          'groups.c', 'ledger.c', 'matching.c', 'memory.c', 'messages.c', 'middlebox.c', 'mishap.c',
          'offload.c', 'order.c', 'peers.c', 'plan.c', 'post.c', 'receives.c', 'scenario.c',
          'shortage.c', 'states.c', 'test_driver.c', 'test_mover.c', 'test_seeds.c', 'verdict.c',
          'workload.c'),
    c_args: ['-DDEFAULT_SEEDS=@0@'.format(sanitized ? 150 : 1000),
             '-DSIM_PROGRAM="@0@"'.format(meson.current_build_dir() / 'simulator')],
    link_args: '-Wl,--wrap=calloc,--wrap=wf_store_get,--wrap=wf_deque_grow',
    dependencies: trial)

# No limit, as any number of seeds may be asked for: each seed has its own.
test('simulator', simulator, suite: 'sim', timeout: 0)

subdir('queues')
