criterion = dependency('criterion')

# A test that has threads joins the suite 'threaded', which is what `./run tsan` runs.
sanitized = get_option('b_sanitize') != 'none'

add_test_setup('wharf',
    is_default: true,
    timeout_multiplier: sanitized ? 3 : 1,
    env: {
        'ASAN_OPTIONS': 'abort_on_error=1:detect_leaks=1:detect_stack_use_after_return=1',
        'UBSAN_OPTIONS': 'abort_on_error=1:halt_on_error=1:print_stacktrace=1',
        'TSAN_OPTIONS': 'abort_on_error=1:halt_on_error=1:second_deadlock_stack=1',
    })

fs = import('fs')
foreach name : ['common', 'unit', 'protocol', 'api', 'conformance', 'threads', 'sim', 'perf', 'bench']
    if fs.exists(name / 'meson.build')
        subdir(name)
    endif
endforeach
