/*
 * Known answers. They are frozen, since the wire format is. They were worked out from
 * docs/protocol.md apart from both the library and reference.c, and both must give them.
 */
#include <openssl/crypto.h>

#include "stage.h"

#define KEY   7
#define TOKEN UINT64_C(0xfeedfacecafebeef)

/* A CLOSE, signed by A and B. */
#define CLOSE_BODY "d500000100000000222222221111111108070605040302010000000000000000"
#define CLOSE_SIGNATURE                                                                            \
	"87d9330fe970bc0e"                                                                         \
	"b4ce784f60b33abc24d2d6e42bdf0de98c18e32673483ff012f3a5ef28733dd5"                         \
	"a0cb02e8"

#define PING_BODY "8000080000000000"

static const uint64_t numbers[] = {0xffffffc0, 0x100000000, 0x500400003};

/* Under A, from `sender` to `receiver`, in class 5. */
static const struct {
	uint64_t proof;
	const char *packets[RTE_DIM(numbers)];
} answers[] = {
	[SIGNED] =
		{0x36e1299917030217,
		 {"d0010001c0ffffff2222222211111111" PING_BODY "eb069957e95df25e562dc409212cf7ec",
		  "d0010001000000002222222211111111" PING_BODY "615ed0fec4d2df09ba19e6e27369e923",
		  "d0010001030040002222222211111111" PING_BODY "1376332768183246e154c708d36bf180"}},
	[ENCRYPTED] = {0x1577acb8d4dd871c,
		       {"d0010002c0ffffff2222222211111111"
			"9df1c6de9b3fdf6fa5b7cf993846f1898cbb988f77180939",
			"d0010002000000002222222211111111"
			"15fa8bc978a83042ab258240b9944ed24c50af03c7968ddb",
			"d0010002030040002222222211111111"
			"bfb4ce90b154b6d8de3c96efe20b70a16883b2c22b895df5"}},
};

static const struct party sender = {.id = 0x11111111,
				    .identity = 0x0102030405060708,
				    .traffic_class = 5,
				    .nonce = "nonce of sender."};
static const struct party receiver = {
	.id = 0x22222222, .identity = 0x1112131415161718, .nonce = "nonce of target."};

STAGE_SUITE(vectors);

static struct sim_datagram
from_hex(const char *digits)
{
	struct sim_datagram packet = {0};
	size_t length;

	CHECK(OPENSSL_hexstr2buf_ex(packet.bytes, sizeof(packet.bytes), &length, digits, '\0'),
	      "not hexadecimal: %s", digits);
	packet.length = length;
	return packet;
}

static void
check_is(const struct sim_datagram *packet, const char *digits)
{
	const struct sim_datagram expected = from_hex(digits);

	CHECK(packet->length == expected.length, "it has %u bytes", packet->length);
	SAME(packet->bytes, expected.bytes, expected.length);
}

static struct shield *
make_shield(struct shield_common *common, enum level level)
{
	struct shield *shield = wf_shield_create(common, sender.nonce);

	memcpy(shield->nonces[DIRECTION_IN], receiver.nonce, sizeof(receiver.nonce));
	CHECK(wf_shield_key(shield, &common->keyring.at[0],
			    (struct wire_binding){WIRE_LABEL_CHANNEL,
						  level,
						  sender.traffic_class,
						  {le32(sender.id), le64(sender.identity)},
						  {le32(receiver.id), le64(receiver.identity)}}),
	      "it has no keys");
	return shield;
}

static void
check_channel(struct shield_common *common, enum level level)
{
	struct shield *shield = make_shield(common, level);
	struct party ours = sender;
	struct secrets secrets;
	uint64_t proof;

	ours.protection = level;
	secrets = reference_secrets('A', &ours, &receiver);
	cr_assert_eq(reference_proof(&secrets, KEY, TOKEN), answers[level].proof);
	cr_assert(wf_shield_prove(shield, DIRECTION_OUT, KEY, TOKEN, &proof));
	cr_assert_eq(proof, answers[level].proof);
	for (size_t i = 0; i < RTE_DIM(numbers); i++) {
		struct sim_datagram clear = from_hex("d0010000000000002222222211111111" PING_BODY);
		struct sim_datagram packet;

		number_put(clear.bytes + AT_NUMBER, 4, numbers[i]);
		packet = clear;
		reference_seal(&secrets, numbers[i], &packet);
		check_is(&packet, answers[level].packets[i]);
		packet = clear;
		packet.length = wf_shield_seal(shield, numbers[i], packet.bytes, packet.length);
		check_is(&packet, answers[level].packets[i]);

		/* A number that is given twice must not be sealed twice. */
		packet = clear;
		packet.length = wf_shield_seal(shield, numbers[i], packet.bytes, packet.length);
		check_is(&packet, "00000000000000000000000000000000");
	}
	wf_shield_destroy(shield);
}

Test(vectors, library_and_reference_give_the_frozen_answers)
{
	const struct word close = {.type = PACKET_CLOSE,
				   .ids = {.ours = sender.id, .theirs = receiver.id},
				   .word = sender.identity,
				   .is_signed = true};
	struct sim_datagram packet = from_hex(CLOSE_BODY);

	reference_sign(&packet, "AB");
	check_is(&packet, CLOSE_BODY CLOSE_SIGNATURE);

	stage_open(ROLE(SIGNED, "AB"), ROLE(SIGNED));
	packet.length = wf_word_write(&lab.near.loop->transport, &close, packet.bytes);
	check_is(&packet, CLOSE_BODY CLOSE_SIGNATURE);
	EACH_PROTECTED(level)
		check_channel(lab.near.loop->transport.shields, level);
}
