# Samples stay out of sysconfdir, where installing again would overwrite what had been edited.
install_subdir('.', strip_directory: true, install_dir: data_dir / 'config',
    exclude_directories: ['checking', 'intrinsics'],
    exclude_files: ['meson.build', 'wharfd.service.in'])

if has_daemon
    configure_file(input: 'wharfd.service.in', output: 'wharfd.service',
        configuration: {
            'bindir': get_option('prefix') / get_option('bindir'),
            'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
        },
        # systemd looks here under both /usr and /usr/local, whatever libdir is.
        install_dir: 'lib/systemd/system')
endif
