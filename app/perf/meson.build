perf_sources = files(
    'buffers.c',
    'client.c',
    'control.c',
    'cores.c',
    'devices.c',
    'fault.c',
    'histogram.c',
    'job.c',
    'lane.c',
    'main.c',
    'operations.c',
    'prompt.c',
    'report.c',
    'roles_checked.c',
    'roles_plain.c',
    'roles_raw.c',
    'server.c',
    'session.c',
    'settings.c',
    'station.c',
    'stop.c',
    'trial.c',
)

jansson = dependency('jansson')
perf_dependencies = [wharf_dep, jansson, threads]
