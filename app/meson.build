subdir('perf')

wharf_perf = executable('wharf-perf', perf_sources, dependencies: perf_dependencies, install: true)
hello = executable('hello', 'examples/hello.c', dependencies: wharf_dep)
