doc_dir = get_option('datadir') / 'doc/wharf'
install_subdir('.', strip_directory: true, install_dir: doc_dir,
    exclude_directories: ['bench/data', 'man'], exclude_files: 'meson.build')

subdir('man')
