#include "objects.h"

#include <string.h>

static struct fid *fids[256];
static size_t fid_count;
static struct fi_info *infos[512];
static size_t info_count;

void
keep(struct fid *fid)
{
	CHECK(fid_count < RTE_DIM(fids), "too many objects");
	fids[fid_count++] = fid;
}

struct fi_info *
keep_info(struct fi_info *info)
{
	CHECK(info != NULL && info_count < RTE_DIM(infos), "no fi_info, or too many");
	infos[info_count++] = info;
	return info;
}

int
close_kept(struct fid *fid)
{
	size_t at = 0;
	int result;

	while (at < fid_count && fids[at] != fid)
		at++;
	CHECK(at < fid_count, "that object is not open");
	result = fi_close(fid);
	if (result == 0)
		memmove(&fids[at], &fids[at + 1], (--fid_count - at) * sizeof(struct fid *));
	return result;
}

void
objects_progress(void)
{
	for (size_t i = 0; i < fid_count; i++)
		if (fids[i]->fclass == FI_CLASS_CQ)
			fi_cq_read(container_of(fids[i], struct fid_cq, fid), NULL, 0);
}

void
objects_close(void)
{
	while (fid_count > 0) {
		size_t at = fid_count - 1;
		int result;

		while ((result = close_kept(fids[at])) == -FI_EBUSY && at > 0)
			at--;
		CHECK(result == 0, "fi_close() gave %s, with %zu objects left",
		      fi_strerror(-result), fid_count);
	}
	while (info_count > 0)
		fi_freeinfo(infos[--info_count]);
}
