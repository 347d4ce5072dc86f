/* Configuration files. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "config/text.h"
#include "target.h"

static struct {
	uint64_t queues;
	uint64_t settings;
	uint64_t refusals;
} reached;

static void
check_refusal(const struct mistake *mistake, const char *text, size_t size)
{
	unsigned long line = strtoul(mistake->text + strlen("etc/file:"), NULL, 10);
	unsigned long lines = 1;

	for (size_t i = 0; i < size; i++)
		lines += text[i] == '\n' || text[i] == '\r';
	CHECK(mistake->error == -EINVAL && strncmp(mistake->text, "etc/file:", 9) == 0 &&
		      line >= 1 && line <= lines,
	      "%s", mistake->text);
	reached.refusals++;
}

static void
run(const uint8_t *bytes, size_t size)
{
	struct config config = {
		.is_daemon = true, .preview = wharf_device_preview, .path = "etc/file"};
	struct mistake mistake = {0};
	char *text = copy_text(bytes, size);

	if (wf_config_parse(&config, text, &mistake) < 0)
		check_refusal(&mistake, (const char *)bytes, size);
	for (const struct config_queue *queue = config.queues; queue != NULL; queue = queue->next) {
		CHECK(*queue->name != '\0' && wf_text_is_printable(queue->name), "a bad name");
		reached.queues++;
	}
	for (enum config_key key = 0; key < CONFIG_KEYS; key++) {
		const char *value = config.origins[key].text;

		CHECK(value == NULL || wf_text_is_printable(value), "a bad value");
		reached.settings += value != NULL;
	}
	wf_config_free(&config);
	free(text);
}

static void
sow(input_taker *take)
{
	static const char *const texts[] = {
		"[wharf]\ndev = UDP, shm = auto\nkey: 'a b' # c\neal = -a\neal = b\n",
		"; a\r\n[ WharfD ]\r\n\tMax_Queues = 2 KiB\r\nlisten = [::1]:1\r\nspin=on ; b",
		"[wharf]\rdev = ethdev,vdev=[net_null0,size=1],gateway=fe80::1\rpeer timeout=1ms",
		"[queue a]\n[queue \"b] \xc3\xa9\"]\nmode = wait\ntoken-file = t\n[queue a]\n",
	};

	sow_texts(take, texts, RTE_DIM(texts));
}

static void
check_depth(void)
{
	REACHED(reached.settings, 7);
	REACHED(reached.queues, 1);
	REACHED(reached.refusals, 0);
}

const struct target config_target = {"config", run, sow, check_depth, false};
