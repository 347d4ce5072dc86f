#include "sizes.h"

#include "fixture.h"

const size_t *
sizes(void)
{
	struct wharf_device_info limits = side_limits(client);
	const size_t edges[] = {
		1,
		64,
		256,
		limits.max_one_packet,
		limits.max_datagram,
		2 * limits.max_one_packet,
		EAGER_BYTES,
		64 * KIB,
		256 * KIB,
	};
	size_t *list = zeroed((3 * RTE_DIM(edges) + 1) * sizeof(*list));

	for (size_t i = 0; i < 3 * RTE_DIM(edges); i++)
		list[i] = edges[i / 3] - 1 + i % 3;
	list[3 * RTE_DIM(edges)] = SIZES_END;
	return list;
}
