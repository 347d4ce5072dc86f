daemon_sources = files(
    'drain.c',
    'log.c',
    'main.c',
    'owner.c',
    'server.c',
    'settings.c',
    'watch.c',
)

daemon_dependencies = [app_dep, libsystemd, threads]
