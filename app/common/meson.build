app_includes = include_directories('.')
app_sources = files('arguments.c', 'fault.c')
