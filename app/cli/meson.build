cli_sources = files(
    'keygen.c',
    'main.c',
)
