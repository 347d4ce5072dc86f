#include "ofi/objects.h"

struct fi_provider provider = {
	.name = "wharf",
	.version = FI_VERSION(WHARF_VERSION_MAJOR, WHARF_VERSION_MINOR),
	/*
	 * libfabric hides a provider from a program that asks for a later version than this. What
	 * its minor versions add has to be asked for by a flag, and those are refused.
	 */
	.fi_version = FI_VERSION(2, 99),
	.getinfo = info_get,
	.fabric = fabric_open,
	.cleanup = fabrics_report,
};

int
checked(int result)
{
	return result < 0 ? refuse(-result, "%s", wharf_error()) : result;
}

ssize_t
absent(void)
{
	return -FI_ENOSYS;
}

FI_EXT_INI;

FI_EXT_INI
{
	settings_define();
	return &provider;
}
