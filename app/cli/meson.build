cli_sources = app_sources + files(
    'keygen.c',
    'main.c',
)
