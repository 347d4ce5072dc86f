cli_includes = include_directories('.')
cli_advice = files('advice.c')
cli_sources = cli_advice + files(
    'claims.c',
    'command.c',
    'entry.c',
    'host.c',
    'info.c',
    'input.c',
    'interrupt.c',
    'keygen.c',
    'main.c',
    'output.c',
    'ping.c',
    'print.c',
    'producer.c',
    'progress.c',
    'queue.c',
    'queue_get.c',
    'queue_life.c',
    'queue_look.c',
    'queue_put.c',
    'session.c',
)
