# See supply.c.
supply_wraps = []
foreach name : ['malloc', 'calloc', 'aligned_alloc', 'strdup', 'realloc', 'reallocarray', 'free',
    'pthread_create', 'eventfd', 'timerfd_create', 'socket', 'getifaddrs',
    'rte_mempool_create_empty', 'rte_mempool_populate_default', 'rte_eth_from_rings',
    'rte_eth_dev_configure', 'rte_eth_rx_queue_setup', 'rte_eth_tx_queue_setup',
    'rte_eth_dev_start', 'rte_eth_dev_callback_register', 'rte_eal_alarm_set']
    supply_wraps += '-Wl,--wrap=' + name
endforeach

test('scarcity',
    executable('scarcity', 'census.c', 'opening.c', 'pair.c', 'queueing.c', 'scarcity.c',
        'supply.c', 'talking.c',
        link_args: supply_wraps,
        dependencies: [fixture, threads, wharf_private_dep]),
    args: jobs, suite: 'scarcity', timeout: 300)
