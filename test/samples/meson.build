dissector = meson.project_source_root() / 'app/wireshark/wharf.lua'

test('samples',
    executable('samples', 'damaged.c', 'formats.c', 'letters.c', 'names.c', 'notes.c',
        'operations.c', 'packets.c', 'queues.c', 'samples.c', 'scenes.c', 'tshark.c',
        '../protocol/lab.c',
        c_args: ['-DFROZEN="@0@/frozen/"'.format(meson.current_source_dir()),
                 '-DDISSECTOR="@0@"'.format(dissector)],
        link_args: '-Wl,--wrap=wharf_cq_wait',
        dependencies: [fixture, wharf_private_dep]),
    args: jobs, suite: 'samples', timeout: 300)

test('samples-complete', find_program('complete.sh'), workdir: meson.project_source_root(),
    suite: 'samples', timeout: 120)
