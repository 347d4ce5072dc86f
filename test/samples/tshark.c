/* A recording, as tshark reads it with the dissector. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "notes.h"

#define MOST_ARGUMENTS 32

/* The fields that are bytes, and those that are not in the packet. */
#define OPAQUE                                                                                     \
	" cookie nonces.own nonces.echo signature gcm_tag encrypted payload operands padding "     \
	"extra card queue.nonce queue.secret queue.proof queue.name queue.context queue.entry "
#define REMARKS " checksum.status failed "
#define FLAGS	" flags features options rights queue.flags queue.marks "

/* With an empty home, so that neither the user's settings nor an installed dissector is read. */
char *
tshark_run(const char *path, const char *arguments)
{
	const char *words[MOST_ARGUMENTS] = {"tshark", "-nX", ("lua_script:" DISSECTOR), "-r",
					     path};
	const char *environment[] = {"HOME=/nonexistent", NULL};
	char *rest = strdupa(arguments);
	size_t count = 5;
	const char *fault;
	char *output;
	int ends[2];
	int status;
	pid_t child;

	while (rest != NULL)
		words[count++] = strsep(&rest, " ");
	CHECK(pipe(ends) == 0 && (child = fork()) >= 0, "cannot start tshark");
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execvpe(words[0], (char **)words, (char **)environment);
		_exit(127);
	}
	close(ends[1]);
	output = read_to_end(ends[0], NULL);
	close(ends[0]);
	CHECK(waitpid(child, &status, 0) == child && status == 0,
	      "tshark is not installed, or failed: %.500s", output);
	fault = strstr(output, "Lua Error");
	if (fault == NULL)
		fault = strstr(output, "Lua: ");
	CHECK(fault == NULL, "%.500s", fault);
	return output;
}

static char *
attribute(const char *line, const char *start)
{
	const char *at = strstr(line, start);
	size_t length;

	if (at == NULL)
		return zeroed(1);
	at += strlen(start);
	length = strcspn(at, "\"");
	return memcpy(zeroed(length + 1), at, length);
}

static bool
is_among(const char *list, const char *name, size_t length)
{
	char word[64];

	snprintf(word, sizeof(word), " %.*s ", (int)length, name);
	return strstr(list, word) != NULL;
}

static void
note_digits(const char *name, const char *digits)
{
	size_t length = strlen(digits) / 2;
	uint8_t *bytes = zeroed(length + 1);

	for (size_t i = 0; i < length; i++)
		bytes[i] = strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
	note_bytes(name, bytes, length);
}

/* One that has a name for its value is shown as "Label: NAME (number)". */
static void
note_field(const char *line)
{
	const char *name = attribute(line, "<field name=\"wharf.");
	const char *dot = strrchr(name, '.');
	const char *shown = attribute(line, " show=\"");
	char *label = attribute(line, " showname=\"");
	char *value = strstr(label, ": ");

	if (*name == '\0' || is_among(REMARKS, name, strlen(name)))
		return;
	if (is_among(OPAQUE, name, strlen(name))) {
		note_digits(name, attribute(line, " value=\""));
	} else if (dot != NULL && is_among(FLAGS, name, dot - name)) {
		if (strcmp(shown, "0") != 0)
			note_flag(name);
	} else if (value != NULL && strstr(value, " (") != NULL) {
		*strstr(value, " (") = '\0';
		note_word(name, value + 2);
	} else {
		note_number(name, strtoull(shown, NULL, 0));
	}
}

/* In two passes, as Wireshark's window does. */
char *
tshark_reads(const char *path)
{
	char *rest = tshark_run(path, "-2 -T pdml -J wharf");

	notes_begin();
	while (rest != NULL)
		note_field(strsep(&rest, "\n"));
	return notes_end();
}
