/* Apart, since a build without rdma-core takes the same strings, to say why it cannot open them. */
#ifndef WHARF_VERBS_KEYS_H
#define WHARF_VERBS_KEYS_H

#define VERBS_KEYS                                                                                 \
	"name", "port", "iface", "gid", "sl", "pkey", "buffers", "neighbours", "rails", "offload", \
		"ack_timeout", "classic", "windows"

#endif
