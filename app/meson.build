if has_programs or has_daemon
    subdir('common')
endif

install_data('wireshark/wharf.lua', install_dir: data_dir / 'wireshark')

if has_programs
    subdir('cli')
    subdir('perf')
    wharf_cli = executable('wharf', cli_sources,
        include_directories: app_includes, dependencies: [app_dep, jansson, threads], install: true)
    wharf_perf = executable('wharf-perf', perf_sources,
        include_directories: app_includes, dependencies: perf_dependencies, install: true)
endif

if has_daemon
    subdir('daemon')
    wharfd = executable('wharfd', daemon_sources, dependencies: daemon_dependencies, install: true)
endif

if has_examples
    install_subdir('examples', install_dir: data_dir)
    hello = executable('hello', 'examples/hello.c', dependencies: wharf_archive_dep)

    # These check their own results.
    foreach name : ['embed', 'frames', 'lookup', 'lock']
        test(name, executable(name, 'examples' / name + '.c', dependencies: wharf_archive_dep),
            suite: ['examples', 'threaded'], timeout: 120)
    endforeach
endif
