#include "program.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAMS_MAX 48
#define GLANCE_US    5000
#define GLANCES	     (120 * 1000000 / GLANCE_US)

static struct program programs[PROGRAMS_MAX];
static unsigned int program_count;
static char scratch[] = "/tmp/wharf-scratch-XXXXXX";

static void
become(const struct program *program, int input)
{
	char line[sizeof(program->command) + 16];

	/* So that a test that fails leaves nothing spinning. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(input, STDIN_FILENO);
	dup2(program->files[0], STDOUT_FILENO);
	dup2(program->files[1], STDERR_FILENO);
	snprintf(line, sizeof(line), "exec env %s", program->command);
	execl("/bin/sh", "sh", "-c", line, NULL);
	_exit(127);
}

struct program *
start(const char *format, ...)
{
	struct program *program = &programs[program_count];
	va_list arguments;
	int pipe_ends[2];

	cr_assert(program_count++ < PROGRAMS_MAX);
	cr_assert(getenv("PERF") != NULL, "run these with `meson test`, which names the programs");
	va_start(arguments, format);
	vsnprintf(program->command, sizeof(program->command), format, arguments);
	va_end(arguments);
	cr_assert(pipe2(pipe_ends, O_CLOEXEC) == 0);
	program->files[0] = memfd_create("out", MFD_CLOEXEC);
	program->files[1] = memfd_create("err", MFD_CLOEXEC);
	program->pid = fork();
	if (program->pid == 0)
		become(program, pipe_ends[0]);
	cr_assert(program->pid > 0);
	close(pipe_ends[0]);
	program->input = pipe_ends[1];
	return program;
}

void
type(struct program *program, const char *text)
{
	cr_assert(write(program->input, text, strlen(text)) == (ssize_t)strlen(text));
}

/* Returns whether it is still running. */
static bool
glance(struct program *program, unsigned int glances)
{
	siginfo_t exit = {0};
	bool running = waitid(P_PID, program->pid, &exit, WEXITED | WNOHANG | WNOWAIT) == 0 &&
		       exit.si_pid == 0;

	if (pread(program->files[0], program->out, sizeof(program->out) - 1, 0) < 0 ||
	    pread(program->files[1], program->err, sizeof(program->err) - 1, 0) < 0 ||
	    glances > GLANCES)
		cr_assert_fail("%s: it hangs\n%s%s", program->command, program->out, program->err);
	return running;
}

void
await(struct program *program, const char *text)
{
	for (unsigned int glances = 0;; glances++) {
		bool running = glance(program, glances);

		if (strstr(program->out, text) != NULL || strstr(program->err, text) != NULL)
			return;
		if (!running)
			cr_assert_fail("%s: it never said '%s'\n%s%s", program->command, text,
				       program->out, program->err);
		usleep(GLANCE_US);
	}
}

struct program *
finish(struct program *program, int status)
{
	int how;

	close(program->input);
	for (unsigned int glances = 0; glance(program, glances); glances++)
		usleep(GLANCE_US);
	cr_assert(waitpid(program->pid, &how, 0) == program->pid);
	how = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
	cr_assert(how == status, "%s: status %d, not %d\n%s%s", program->command, how, status,
		  program->out, program->err);
	return program;
}

void
expect_error_from(const struct program *program, const char *prefix, const char *words)
{
	const char *err = program->err;

	cr_assert(strstr(err, prefix) == err && strchr(err, '\n') == err + strlen(err) - 1 &&
			  strstr(err, words) != NULL,
		  "%s: not one line with '%s':\n%s", program->command, words, err);
}

void
expect_error(const struct program *program, const char *words)
{
	expect_error_from(program, "wharf-perf: ", words);
}

size_t
rows(struct program *program)
{
	if (program->rows != NULL)
		return json_array_size(program->rows);
	program->rows = json_array();
	for (const char *line = program->out; *line != '\0'; line += strcspn(line, "\n") + 1) {
		json_t *row = json_loadb(line, strcspn(line, "\n"), 0, NULL);

		cr_assert(json_is_object(row) && strchr(line, '\n') != NULL, "%s: not JSON: %s",
			  program->command, line);
		json_array_append_new(program->rows, row);
	}
	return json_array_size(program->rows);
}

static json_t *
field(struct program *program, size_t row, const char *key)
{
	cr_assert(row < rows(program), "%s: no row %zu\n%s", program->command, row, program->out);
	return json_object_get(json_array_get(program->rows, row), key);
}

double
number(struct program *program, size_t row, const char *key)
{
	json_t *value = field(program, row, key);

	cr_assert(json_is_number(value), "%s is not a number in\n%s", key, program->out);
	return json_number_value(value);
}

const char *
string(struct program *program, size_t row, const char *key)
{
	json_t *value = field(program, row, key);

	cr_assert(json_is_string(value), "%s is not a string in\n%s", key, program->out);
	return json_string_value(value);
}

double
expect_counts(struct program *program, size_t row_count, double count)
{
	double retransmits = 0;

	cr_assert(rows(program) == row_count, "%s: not %zu rows\n%s", program->command, row_count,
		  program->out);
	for (size_t row = 0; row < row_count; row++) {
		cr_assert(number(program, row, "count") == count &&
				  number(program, row, "errors") == 0,
			  "%s: row %zu has errors, or not a count of %.0f\n%s", program->command,
			  row, count, program->out);
		retransmits += number(program, row, "retransmits");
	}
	return retransmits;
}

void
programs_forget(void)
{
	for (unsigned int i = 0; i < program_count; i++)
		json_decref(programs[i].rows);
}

void
scratch_enter(void)
{
	cr_assert(mkdtemp(scratch) != NULL && chdir(scratch) == 0);
}

static int
remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

void
scratch_leave(void)
{
	nftw(scratch, remove_one, 4, FTW_DEPTH | FTW_PHYS);
	programs_forget();
}

void
write_bytes(const char *path, const void *bytes, size_t length)
{
	FILE *file = fopen(path, "w");

	cr_assert(file != NULL && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

void
write_text(const char *path, const char *text)
{
	write_bytes(path, text, strlen(text));
}
