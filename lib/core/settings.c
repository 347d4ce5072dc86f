#include "core/settings.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>

#include <wharf/config.h>

#include "base/eal.h"
#include "base/error.h"
#include "base/sized.h"
#include "core/device.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum {
	UNREAD,
	READ,
	IGNORED,
	/* It stays so. A pipe would be empty at the second reading, and its key lost. */
	REFUSED,
} state;
static struct config in_force;
static struct mistake refusal;

static int
fail(const struct mistake *mistake)
{
	return wf_fail(-mistake->error, "%s", mistake->text);
}

/* Under the mutex. */
static void
read_settings(const char *path)
{
	/* The program's locale may have other capitals, and a comma for a point. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	locale_t own;

	in_force = (struct config){.is_library = true, .preview = wf_device_preview_alone};
	refusal = (struct mistake){0};
	if (plain == (locale_t)0) {
		wf_mistake_memory(&refusal);
	} else {
		own = uselocale(plain);
		wf_config_read(&in_force, path, &refusal);
		uselocale(own);
		freelocale(plain);
	}
	state = refusal.error == 0 ? READ : REFUSED;
	if (state == REFUSED)
		wf_config_free(&in_force);
}

int
wf_settings_copy(struct config *config)
{
	int error;

	pthread_mutex_lock(&mutex);
	if (state == UNREAD)
		read_settings(NULL);
	*config = in_force;
	error = state == REFUSED ? fail(&refusal) : 0;
	pthread_mutex_unlock(&mutex);
	return error;
}

void
wf_settings_fill_loop(struct wharf_loop_options *options)
{
	wf_config_fill_loop(&in_force, options);
}

int
wf_settings_blame(const struct config *config, enum config_key key, int error)
{
	struct mistake mistake;

	if (error >= 0)
		return error;
	wf_config_blame(config, key, error, &mistake);
	(void)fail(&mistake);
	return error;
}

static int
fail_late(const char *call)
{
	return wf_fail(EBUSY, "the configuration is settled: call %s() once, before any other call",
		       call);
}

int
wharf_config_load(const char *path)
{
	int error;

	WF_REFUSE_CHILD();
	pthread_mutex_lock(&mutex);
	if (state == READ || state == IGNORED) {
		error = fail_late(__func__);
	} else {
		read_settings(path);
		error = state == REFUSED ? fail(&refusal) : 0;
	}
	pthread_mutex_unlock(&mutex);
	return error;
}

int
wharf_config_ignore(void)
{
	bool is_late;

	WF_REFUSE_CHILD();
	pthread_mutex_lock(&mutex);
	is_late = state == READ;
	if (!is_late)
		state = IGNORED;
	pthread_mutex_unlock(&mutex);
	return is_late ? fail_late(__func__) : 0;
}

int
wharf_config_get(const char *key, const char **value)
{
	struct config config;
	int error;

	WF_REQUIRE(key);
	WF_REQUIRE(value);
	error = wf_settings_copy(&config);
	if (error < 0)
		return error;
	for (enum config_key i = 0; i < CONFIG_SHARED_KEYS; i++) {
		const char *text = config.origins[i].text;

		if (strcmp(key, wf_config_rows[i].name) != 0)
			continue;
		*value = text != NULL && wf_config_rows[i].kind >= OPTION_PATH &&
					 wf_option_is_none(text) ?
				 NULL :
				 text;
		return 0;
	}
	return wf_fail(EINVAL, "[wharf] has no key \"%.40s\": give one that `wharf config` lists",
		       key);
}

int
wharf_eal_start(const struct wharf_eal_options *theirs)
{
	struct wharf_eal_options options;
	struct config config;
	struct mistake mistake;
	int error;

	WF_REFUSE_CHILD();
	error = wf_sized_in(&options, sizeof(options), theirs);
	if (error == 0)
		error = wf_settings_copy(&config);
	if (error != 0)
		return error;
	if (options.arguments != NULL || config.eal == NULL)
		return wf_eal_start(&options);
	return wf_config_start_eal(&config, options.memory_bytes, &mistake) < 0 ? fail(&mistake) :
										  0;
}
