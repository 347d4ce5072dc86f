if not ibverbs.found()
    subdir_done()
endif

verbs_driver = executable('driver', '../udp/bare.c', 'driver_datagrams.c', 'driver_device.c',
    'driver_logic.c', 'driver_mover.c', 'driver_rig.c',
    dependencies: [fixture, wharf_private_dep])

test('verbs-logic', verbs_driver, args: [jobs, '--filter', 'logic/*'], suite: 'unit')

# Emulation is slow enough without a sanitizer. The tests change the VM's links, so one at a time.
if not sanitized
    test('verbs-driver', find_program('../vm/vm.sh'), args: [verbs_driver, '--jobs=1'],
        suite: 'vm', is_parallel: false, timeout: 0)
endif
