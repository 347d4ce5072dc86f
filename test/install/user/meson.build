# Meson rearranges what pkg-config tells it, which can take archives out of --whole-archive.
project('user', 'c')

executable('embed', get_option('prefix') / 'share/wharf/examples/embed.c',
    dependencies: dependency('wharf-static'))
