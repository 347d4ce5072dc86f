app_includes = include_directories('.', '../../lib')
app_needs = [wharf_archive_dep, cc.find_library('m'), dependency('inih')]
app_library = static_library('app',
    'arguments.c',
    'config_apply.c',
    'config_read.c',
    'device.c',
    'eal.c',
    'escape.c',
    'fault.c',
    'keys.c',
    'option.c',
    'options.c',
    'spec.c',
    'stop.c',
    'text.c',
    'token.c',
    'value.c',
    quantity_source,
    include_directories: app_includes,
    dependencies: app_needs)
app_dep = declare_dependency(
    link_with: app_library, include_directories: app_includes, dependencies: app_needs)
