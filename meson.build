project('wharf', 'c',
    version: '1.0.0',
    meson_version: '>= 0.61',
    default_options: ['c_std=gnu11', 'buildtype=release', 'debug=true', 'warning_level=2',
                      'b_ndebug=if-release'])

cc = meson.get_compiler('c')

add_project_arguments(
    '-D_GNU_SOURCE',
    # The same instructions on x86, in a form that ThreadSanitizer understands.
    '-DRTE_USE_C11_MEM_MODEL',
    # Otherwise gcc 12 at -O3 can take the head of an intrusive list for a loop's invariant.
    '-fno-strict-aliasing',
    '-DWHARF_VERSION="@0@"'.format(meson.project_version()),
    cc.get_supported_arguments(
        '-Wformat=2', '-Wmissing-declarations', '-Wmissing-prototypes', '-Wold-style-definition',
        '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla', '-Wwrite-strings'),
    language: 'c')

dpdk = declare_dependency(
    include_directories: 'config/intrinsics',
    dependencies: dependency('libdpdk', version: '>= 22.11', include_type: 'system'))
ibverbs = dependency('libibverbs', version: '>= 1.11', required: get_option('verbs'))
isal = dependency('libisal')
libcrypto = dependency('libcrypto')
libfabric = dependency('libfabric', version: '>= 1.17', required: get_option('libfabric'),
    include_type: 'system')
threads = dependency('threads')

public_includes = include_directories('lib/include')
private_includes = include_directories('lib', 'drivers')

subdir('drivers')
subdir('lib')
subdir('app')
subdir('test', if_found: dependency('criterion', required: get_option('tests')))
