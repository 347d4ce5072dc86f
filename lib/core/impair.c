#include "core/impair.h"

#include <errno.h>
#include <string.h>

#include "base/random.h"
#include "common/spec.h"

int
wf_damage_read(const struct spec *spec, struct damage *damage)
{
	if (wf_spec_chance(spec, "loss", &damage->loss) < 0 ||
	    wf_spec_chance(spec, "dup", &damage->duplication) < 0 ||
	    wf_spec_chance(spec, "reorder", &damage->reordering) < 0 ||
	    wf_spec_chance(spec, "corrupt", &damage->corruption) < 0)
		return -EINVAL;
	return wf_spec_number(spec, "seed", 0, UINT64_MAX, &damage->seed);
}

void
wf_impair_init(struct impair *impair, const struct damage *damage, uint64_t salt)
{
	*impair = (struct impair){
		.active = damage->loss > 0 || damage->duplication > 0 || damage->reordering > 0 ||
			  damage->corruption > 0,
		.damage = *damage,
	};
	impair->damage.seed = wf_mix(damage->seed) + salt;
}

static bool
happens(struct impair *impair, double chance)
{
	return wf_random_chance(&impair->damage.seed, chance);
}

unsigned int
wf_impair_copies(struct impair *impair, struct rte_mbuf *packet)
{
	if (happens(impair, impair->damage.loss)) {
		impair->lost++;
		return 0;
	}
	if (packet->data_len > 0 && happens(impair, impair->damage.corruption)) {
		uint64_t bit = wf_random(&impair->damage.seed) % (packet->data_len * UINT64_C(8));

		rte_pktmbuf_mtod(packet, uint8_t *)[bit / 8] ^= 1u << bit % 8;
	}
	return happens(impair, impair->damage.duplication) ? 2 : 1;
}

static unsigned int
reorder(struct impair *impair, struct rte_mbuf **late, struct rte_mbuf **result, unsigned int count)
{
	if (*late != NULL) {
		result[count++] = *late;
		*late = NULL;
	} else if (happens(impair, impair->damage.reordering)) {
		*late = result[--count];
	}
	return count;
}

unsigned int
wf_impair_in(struct impair *impair, struct rte_mbuf *packet, unsigned int copies,
	     struct rte_mbuf **result)
{
	/* Received packets are only read, so a second reference is as good as a copy. */
	if (copies > 1)
		rte_mbuf_refcnt_update(packet, 1);
	result[0] = result[1] = packet;
	return reorder(impair, &impair->late_in, result, copies);
}

unsigned int
wf_impair_out(struct impair *impair, struct queue *queue, struct rte_mbuf *packet,
	      const struct route *route, struct rte_mbuf **result)
{
	unsigned int copies = wf_impair_copies(impair, packet);
	unsigned int count = 0;

	if (copies == 0) {
		queue->ops->release(queue, &packet, 1);
		return 0;
	}
	result[count++] = packet;
	if (copies > 1) {
		struct rte_mbuf *copy = queue->ops->allocate(queue);

		if (copy != NULL) {
			memcpy(rte_pktmbuf_mtod(copy, void *), rte_pktmbuf_mtod(packet, void *),
			       packet->data_len);
			copy->pkt_len = copy->data_len = packet->data_len;
			copy->hash.usr = packet->hash.usr;
			result[count++] = copy;
		}
	}
	for (unsigned int i = 0; i < count; i++)
		queue->ops->address(queue, result[i], route);
	return reorder(impair, &impair->late_out, result, count);
}
