subdir('common')
subdir('cli')
subdir('daemon')
subdir('perf')

wharf_cli = executable('wharf', cli_sources,
    include_directories: app_includes, dependencies: [app_dep, jansson, threads], install: true)
wharfd = executable('wharfd', daemon_sources, dependencies: daemon_dependencies, install: true)
wharf_perf = executable('wharf-perf', perf_sources,
    include_directories: app_includes, dependencies: perf_dependencies, install: true)
hello = executable('hello', 'examples/hello.c', dependencies: wharf_dep)

# These check their own results.
foreach name : ['embed', 'frames', 'lookup', 'lock']
    test(name, executable(name, 'examples' / name + '.c', dependencies: [wharf_dep, threads]),
        suite: ['examples', 'threaded'], timeout: 120)
endforeach
