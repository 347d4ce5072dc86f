# Someone else's project, whose own settings are as unlike Wharf's as they can be.
project('parent', 'c', default_options: ['warning_level=3', 'werror=true'])

wharf = dependency('wharf', version: '>= 1.0')
assert(wharf.type_name() == 'internal', 'that is an installed Wharf')

# install.sh copies the examples here.
executable('hello', 'hello.c', dependencies: wharf)
executable('embed', 'embed.c', override_options: 'c_std=gnu11',
    dependencies: [subproject('wharf').get_variable('wharf_dep'),
                   dependency('libdpdk', include_type: 'system')])
