app_includes = include_directories('.', '../../lib')
app_needs = [wharf_archive_dep, cc.find_library('m'), inih]
app_library = static_library('app',
    'arguments.c',
    'device.c',
    'eal.c',
    'escape.c',
    'fault.c',
    'keys.c',
    'option.c',
    'options.c',
    'stop.c',
    'token.c',
    config_sources,
    include_directories: app_includes,
    dependencies: app_needs)
app_dep = declare_dependency(
    link_with: app_library, include_directories: app_includes, dependencies: app_needs)
