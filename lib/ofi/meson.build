version = meson.project_version().split('.')
tuning = cc.get_supported_arguments(
    # gcc would clear each request with `rep stos`, which takes as long as the rest of a post.
    '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign',
    # Each poll reads a thread's own variable, which in a plugin would otherwise take a call.
    '-mtls-dialect=gnu2')

# With the shared library, which shows that the public API is enough.
wharf_fi = shared_module('wharf-fi',
    'atomic.c',
    'av.c',
    'bell.c',
    'bind.c',
    'completion.c',
    'connection.c',
    'counter.c',
    'cq.c',
    'devices.c',
    'domain.c',
    'endpoint.c',
    'eq.c',
    'fabric.c',
    'info.c',
    'message.c',
    'mr.c',
    'name.c',
    'offer.c',
    'passive.c',
    'poll_set.c',
    'post.c',
    'provider.c',
    'rma.c',
    'settings.c',
    'shared.c',
    'wait_set.c',
    lock_source,
    quantity_source,
    c_args: ['-DWHARF_MAJOR=' + version[0], '-DWHARF_MINOR=' + version[1], tuning],
    include_directories: [public_includes, include_directories('..')],
    dependencies: [dpdk.partial_dependency(compile_args: true, includes: true), libfabric,
        cc.find_library('m'), threads],
    link_with: libwharf,
    # libfabric unloads providers at exit, when Wharf's threads may still be running.
    link_args: ['-Wl,-z,nodelete'] + (get_option('b_lundef') ? ['-Wl,--no-undefined'] : []),
    gnu_symbol_visibility: 'hidden')
