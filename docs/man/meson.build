# Each manual page is made from a document: its name, section, summary and synopsis.
manual = {
    'wharf.md': ['wharf', '1', 'use remote queues, and look at devices and Wharf processes',
        '`wharf [EAL options --] COMMAND [options]`'],
    'wharf-perf.md': ['wharf-perf', '1', 'measure Wharf, and check what it delivers',
        '`wharf-perf [EAL options --] [options]`'],
    'wharfd.md': ['wharfd', '1', 'own remote queues for Wharf clients',
        '`wharfd [EAL options --] [options]`'],
    'configuration.md': ['wharf.conf', '5', 'settings of the Wharf library and its programs',
        '`--config FILE`, or `WHARF_CONFIG=FILE`'],
    'guide.md': ['wharf', '7', 'reliable messages and remote memory on any network',
        '`#include <wharf/wharf.h>`\n\n`cc program.c $(pkg-config --cflags --libs wharf)`'],
    'libfabric.md': ['fi_wharf', '7', 'the libfabric provider for Wharf',
        '`FI_PROVIDER=wharf PROGRAM`'],
}

references = []
foreach document, page : manual
    references += '@0@=@1@(@2@)'.format(document, page[0], page[1])
endforeach

foreach document, page : manual
    custom_target(input: '..' / document, output: page[0] + '.' + page[1],
        command: [find_program('page.sh'), lowdown, '@INPUT@', meson.project_version(),
            'name=' + page[0], 'section=' + page[1], 'summary=' + page[2], 'synopsis=' + page[3],
            'pages=' + ' '.join(references), 'folder=' + get_option('prefix') / doc_dir],
        depend_files: 'prepare.awk', capture: true,
        install: true, install_dir: get_option('mandir') / 'man' + page[1])
endforeach
