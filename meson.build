project('wharf', 'c',
    version: '1.0.0',
    meson_version: '>= 0.63',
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

wanted = {}
foreach name : ['libfabric', 'programs', 'daemon', 'examples', 'man']
    wanted += {name: get_option(name).disable_auto_if(meson.is_subproject())}
endforeach

libdpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
dpdk = declare_dependency(include_directories: 'config/intrinsics', dependencies: libdpdk)
inih = dependency('inih')
isal = dependency('libisal')
libcrypto = dependency('libcrypto')
threads = dependency('threads')

ibverbs = dependency('libibverbs', version: '>= 1.11', required: get_option('verbs'))
jansson = dependency('jansson', required: wanted['programs'])
libfabric = dependency('libfabric', version: '>= 1.17', required: wanted['libfabric'],
    include_type: 'system')
libsystemd = dependency('libsystemd', required: wanted['daemon'])
lowdown = find_program('lowdown', required: wanted['man'])

has_programs = jansson.found()
has_daemon = libsystemd.found()
has_examples = wanted['examples'].allowed()
tests = get_option('tests').require(has_programs and has_daemon and has_examples,
    error_message: 'they run the programs, the daemon and the examples')
has_tests = dependency('criterion', required: tests).found()

data_dir = get_option('datadir') / 'wharf'
public_includes = include_directories('lib/include')
private_includes = include_directories('lib', 'drivers')

subdir('drivers')
subdir('lib')
subdir('app')
subdir('config')
if lowdown.found()
    subdir('docs')
endif
if has_tests
    subdir('test')
endif

summary({
    'verbs': ibverbs.found(),
    'libfabric': libfabric.found(),
    'programs': has_programs,
    'daemon': has_daemon,
    'examples': has_examples,
    'man': lowdown.found(),
    'tests': has_tests,
}, section: 'Optional parts', bool_yn: true)
