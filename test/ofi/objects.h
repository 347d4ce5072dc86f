/* All that a test has opened, so that it is progressed and then closed. For its own thread only. */
#ifndef TEST_OFI_OBJECTS_H
#define TEST_OFI_OBJECTS_H

#include "expect.h"

/* `call` must succeed, and fill `object` in. */
#define OPEN(object, call) (WORKS(call), keep(&(object)->fid))
#define CLOSE(object)	   WORKS(close_kept(&(object)->fid))

void keep(struct fid *fid);
struct fi_info *keep_info(struct fi_info *info);
int close_kept(struct fid *fid);

/* Reads no entries from each completion queue, which is how a program gives manual progress. */
void objects_progress(void);
/* Everything must close, once whatever uses it has. */
void objects_close(void);

#endif
