/* The release that a program is compiled against. wharf_version() gives the one that it runs on. */
#ifndef WHARF_VERSION_H
#define WHARF_VERSION_H

#include <wharf/base.h>

#define WHARF_VERSION_MAJOR 1
#define WHARF_VERSION_MINOR 0
#define WHARF_VERSION_PATCH 0

#endif
