abi = find_program('abi.sh')
test('abi', abi, args: 'check', suite: 'abi')
test('abi-mutations', find_program('mutations.sh'), suite: 'abi', timeout: 120)
test('exports', abi,
    args: ['exports', libwharf, libraries.get_static_lib(), libfabric.found() ? wharf_fi : []],
    suite: 'abi')
