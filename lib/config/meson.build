# The programs compile these in too, so they use nothing of the library's but its public API.
config_sources = quantity_source + files(
    'config.c',
    'fields.c',
    'mistake.c',
    'option.c',
    'reader.c',
    'table.c',
    'text.c',
    'use.c',
)
library_sources += config_sources
