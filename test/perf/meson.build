# wharf-perf's own objects, over a Wharf that misbehaves on request.
faulty_perf = executable('faulty-perf', 'faulty.c',
    objects: wharf_perf.extract_all_objects(recursive: false),
    include_directories: perf_includes,
    link_args: '-Wl,--wrap=wharf_post,--wrap=wharf_send,--wrap=wharf_cq_poll',
    dependencies: perf_dependencies)

perf_tests = executable('perf',
    'histogram.c', 'measuring.c', 'program.c', 'prompt.c', 'scripts.c', 'serving.c', 'usage.c',
    'verifying.c',
    objects: wharf_perf.extract_objects(perf_histogram),
    include_directories: perf_includes,
    dependencies: [criterion, jansson])

# The programs under test each spin on two cores, so they take turns.
test('perf', perf_tests,
    args: '--jobs=2',
    env: {
        'BUILD': meson.project_build_root(),
        'SOURCE': meson.project_source_root(),
        'PERF': wharf_perf.full_path(),
        'FAULTY_PERF': faulty_perf.full_path(),
    },
    depends: [wharf_perf, faulty_perf, hello],
    suite: 'perf',
    is_parallel: false,
    timeout: 300)
