#include "core/keys.h"

#include <openssl/crypto.h>

#include <wharf/key.h>

#include "base/error.h"
#include "core/progress/output.h"

int
wf_keys_read(const char *path, struct keyring *keyring)
{
	struct key_file file;
	int error = wf_key_file_read(path, &file);

	if (error == 0 && !wf_keyring_make(keyring, &file))
		error = wf_fail_memory();
	OPENSSL_cleanse(&file, sizeof(file));
	return error;
}

/* While the loop still has the old key, to sign its last word with. */
static void
revoke_channels(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->circuits_by_id) {
		struct circuit *circuit = OWNER(link, struct circuit, by_id);
		const struct shield *shield = circuit->channel.shield;

		if (shield == NULL || !wf_channel_has_opened(&circuit->channel) ||
		    wf_keyring_find(&loop->device->keyring, shield->key_id) != NULL)
			continue;
		wf_output_end(circuit, PACKET_REFUSE, REFUSAL_KEY);
		wf_output_transmit(loop);
		wf_circuit_fail(circuit, WHARF_STATUS_DENIED, WHARF_CAUSE_AUTHENTICATION);
	}
}

static int
take_keys(struct wharf_loop *loop, void *argument)
{
	const uint32_t *flags = argument;

	if (*flags & WHARF_KEYS_REVOKE)
		revoke_channels(loop);
	loop->transport.shields->keyring = loop->device->keyring;
	return 0;
}

int
wharf_device_reload_keys(struct wharf_device *device, const char *path, uint32_t flags)
{
	struct keyring keyring;
	int error;

	WF_REQUIRE(device);
	WF_REQUIRE(path);
	if ((flags & ~WHARF_KEYS_REVOKE) != 0)
		return wf_fail(EINVAL, "the flags, %#x, are not all WHARF_KEYS_* flags", flags);
	if (!device->has_key)
		return wf_fail(EINVAL,
			       "the device has no keys to replace: open it with a key file");
	error = wf_keys_read(path, &keyring);
	if (error == 0) {
		pthread_mutex_lock(&device->mutex);
		device->keyring = keyring;
		LIST_EACH(link, &device->loops)
			wf_loop_call(OWNER(link, struct wharf_loop, device_link), take_keys,
				     &flags);
		pthread_mutex_unlock(&device->mutex);
	}
	OPENSSL_cleanse(&keyring, sizeof(keyring));
	return error;
}
