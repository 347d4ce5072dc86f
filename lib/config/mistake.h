/* Why a setting or a file was refused. The library and the programs each pass it on in their way.
 */
#ifndef WHARF_CONFIG_MISTAKE_H
#define WHARF_CONFIG_MISTAKE_H

struct mistake {
	int error; /* -errno, or 0 while all is well. */
	char text[512];
};

/* Returns -code. */
__attribute__((cold, format(printf, 3, 4))) int wf_mistake(struct mistake *mistake, int code,
							   const char *format, ...);

__attribute__((cold)) int wf_mistake_memory(struct mistake *mistake);

/* Begins the sentence with "PLACE: ", or unless the line is 0, "PLACE:LINE: ". Returns its error.
 */
__attribute__((cold)) int wf_mistake_place(struct mistake *mistake, const char *place,
					   unsigned int line);

#endif
