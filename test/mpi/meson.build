# Programs that nobody here wrote, on the provider. They cannot load one that has a sanitizer.
if sanitized or not libfabric.found()
    subdir_done()
endif

mpi = dependency('ompi-c', include_type: 'system', required: get_option('tests'))
if not mpi.found()
    subdir_done()
endif

pingpong = find_program('pingpong.sh')
open_mpi = find_program('open_mpi.sh')

mpi_runs = {}
foreach name : ['rdm', 'msg', 'dgram', 'tagged', 'nobody', 'one-host', 'ethdev']
    mpi_runs += {'pingpong-' + name: [pingpong, name]}
endforeach
foreach name : ['netpipe', 'hpcc', 'hpcc-lossy']
    mpi_runs += {name: [open_mpi, name]}
endforeach
matching = executable('matching', 'matching.c', 'rank.c', dependencies: mpi)
one_sided = executable('one_sided', 'one_sided.c', 'rank.c', dependencies: mpi)
foreach name, program : {'matching': matching, 'one-sided': one_sided, 'dynamic': one_sided}
    mpi_runs += {'mpi-' + name: [open_mpi, [name, program]]}
endforeach

# One at a time, as their processes spin. Each script keeps the time, so that it can show its logs.
foreach name, run : mpi_runs
    test(name, run[0], args: run[1], depends: wharf_fi,
        env: {'PROVIDER': wharf_fi.full_path(), 'LIBWHARF': libwharf.full_path()},
        suite: 'mpi', is_parallel: false, timeout: 0)
endforeach
