subdir('perf')

wharf_perf = executable('wharf-perf', perf_sources, dependencies: perf_dependencies, install: true)
hello = executable('hello', 'examples/hello.c', dependencies: wharf_dep)

# These check their own results.
foreach name : ['embed', 'lookup', 'lock']
    test(name, executable(name, 'examples' / name + '.c', dependencies: [wharf_dep, threads]),
        suite: ['examples', 'threaded'], timeout: 120)
endforeach
