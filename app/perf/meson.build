perf_includes = [app_includes, include_directories('.')]
perf_histogram = files('histogram.c')
perf_sources = perf_histogram + files(
    'buffers.c',
    'checked_memory.c',
    'checked_messages.c',
    'client.c',
    'control.c',
    'cores.c',
    'devices.c',
    'exchange.c',
    'job.c',
    'lane.c',
    'main.c',
    'operations.c',
    'prompt.c',
    'report.c',
    'roles_plain.c',
    'roles_queue.c',
    'roles_raw.c',
    'roles_unreliable.c',
    'server.c',
    'session.c',
    'settings.c',
    'station.c',
    'trial.c',
)

perf_dependencies = [app_dep, jansson, threads]
