#include "prompt.h"

#include <string.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline.h>
#include <cmdline_parse_string.h>
#include <cmdline_socket.h>

#include "job.h"
#include "stop.h"

/* Sizes double, from 0 and 1 to 2^40. */
#define RESULTS_MAX 42
#define WORDS_MAX   3

/* A run goes on in the background, so that the prompt can watch it and stop it. */
struct run {
	struct settings settings;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock; /* For the rest. */
	pthread_cond_t changed;
	bool has_news;
	bool ended;
	struct fault fault;
	bool has_progress;
	struct result progress;
	unsigned int result_count;
	struct result results[RESULTS_MAX];
};

struct prompt {
	struct settings settings;
	struct run run;
	bool quitting;
	int status; /* The worst so far. */
};

struct command {
	const char *words[WORDS_MAX - 1];
	const char *help;
	void (*obey)(struct prompt *prompt);
};

/* A setting's value. Any word will do, so that settings_set() can say what is wrong with it. */
struct value_token {
	struct cmdline_token_hdr header;
	const struct setting *setting;
};

/* What a line must look like, and whom it is for. */
struct rule {
	struct prompt *prompt;
	const struct command *command; /* NULL for a `set`. */
	enum setting_id id;
	struct cmdline_token_string words[WORDS_MAX - 1];
	struct value_token value;
};

static void
complain(struct prompt *prompt, const struct fault *fault)
{
	fflush(stdout);
	prompt->status = RTE_MAX(prompt->status, fault_print(fault));
}

static void
refuse(struct prompt *prompt, const char *why)
{
	struct fault fault = {0};

	fault_set(&fault, EXIT_USAGE, "%s", why);
	complain(prompt, &fault);
}

static void
publish_and_unlock(struct run *run)
{
	run->has_news = true;
	pthread_cond_signal(&run->changed);
	pthread_mutex_unlock(&run->lock);
}

static void
note_progress(const struct result *so_far, void *context)
{
	struct run *run = context;

	pthread_mutex_lock(&run->lock);
	run->progress = *so_far;
	run->has_progress = true;
	publish_and_unlock(run);
}

static void
note_result(const struct result *result, void *context)
{
	struct run *run = context;

	pthread_mutex_lock(&run->lock);
	run->results[run->result_count++] = *result;
	run->has_progress = false;
	publish_and_unlock(run);
}

static void *
run_in_background(void *argument)
{
	struct run *run = argument;
	const struct observer observer = {note_progress, note_result, run};
	struct fault fault = {0};

	job_measure(&run->settings, &observer, &fault);
	pthread_mutex_lock(&run->lock);
	run->fault = fault;
	run->has_progress = false;
	run->ended = true;
	publish_and_unlock(run);
	return NULL;
}

static void
print_stats(struct prompt *prompt)
{
	struct run *run = &prompt->run;
	FILE *remarks = prompt->settings.json ? stderr : stdout;

	pthread_mutex_lock(&run->lock);
	for (unsigned int i = 0; i < run->result_count; i++)
		report_result(&run->results[i], i == 0, prompt->settings.json);
	if (run->has_progress) {
		fputs("running ", remarks);
		report_progress(remarks, &run->progress);
		fputc('\n', remarks);
	}
	pthread_mutex_unlock(&run->lock);
}

static void
collect(struct prompt *prompt)
{
	struct run *run = &prompt->run;

	if (!run->has_thread)
		return;
	pthread_join(run->thread, NULL);
	run->has_thread = false;
	print_stats(prompt);
	complain(prompt, &run->fault);
}

static bool
has_ended(struct run *run)
{
	bool ended;

	pthread_mutex_lock(&run->lock);
	ended = run->ended;
	pthread_mutex_unlock(&run->lock);
	return ended;
}

static bool
is_endless(const struct run *run)
{
	return run->has_thread && run->settings.time_us == 0 && run->settings.count == 0;
}

/* Returns once traffic flows, so that the next command finds something to show or to stop. */
static void
start(struct prompt *prompt)
{
	struct run *run = &prompt->run;
	struct fault fault = {0};

	if (run->has_thread && !has_ended(run)) {
		refuse(prompt, "a test is running: `stop` it, or `wait` for it");
		return;
	}
	collect(prompt);
	if (settings_check(&prompt->settings, &fault) != 0) {
		complain(prompt, &fault);
		return;
	}
	run->settings = prompt->settings;
	run->has_news = run->ended = false;
	run->result_count = 0;
	stop_request(false);
	run->has_thread = pthread_create(&run->thread, NULL, run_in_background, run) == 0;
	if (!run->has_thread) {
		fault_set(&fault, EXIT_FAILURE, "a thread did not start: raise the limit on them");
		complain(prompt, &fault);
		return;
	}
	pthread_mutex_lock(&run->lock);
	while (!run->has_news)
		pthread_cond_wait(&run->changed, &run->lock);
	pthread_mutex_unlock(&run->lock);
	if (has_ended(run))
		collect(prompt);
}

static void
stop(struct prompt *prompt)
{
	stop_request(true);
	collect(prompt);
}

static void
wait_for_end(struct prompt *prompt)
{
	if (is_endless(&prompt->run) && !has_ended(&prompt->run))
		refuse(prompt, "this test has no time or count, so it never ends: `stop` it");
	else
		collect(prompt);
}

static void
show_stats(struct prompt *prompt)
{
	struct run *run = &prompt->run;

	if (run->has_thread && has_ended(run))
		collect(prompt);
	else if (run->has_thread || run->result_count != 0)
		print_stats(prompt);
	else
		fputs("Nothing has been measured: `start` a test.\n", stderr);
}

static void
show_config(struct prompt *prompt)
{
	for (enum setting_id id = 0; id < SETTINGS; id++)
		if (!setting_table[id].serving)
			fprintf(prompt->settings.json ? stderr : stdout, "%-13s %s\n",
				setting_table[id].name, prompt->settings.texts[id]);
}

static void
quit(struct prompt *prompt)
{
	prompt->quitting = true;
}

static void help(struct prompt *prompt);

static const struct command commands[] = {
	{{"start"},
	 "Run the test in the background: until `stop`, if it has no time or count",
	 start},
	{{"stop"}, "End the test, and show its results", stop},
	{{"wait"}, "Let the test reach its time or count, and show its results", wait_for_end},
	{{"show", "stats"}, "The results so far", show_stats},
	{{"show", "config"}, "The settings", show_config},
	{{"help"}, "This list", help},
	{{"quit"}, "Stop, and leave", quit},
};

static void
help(struct prompt *prompt)
{
	FILE *stream = prompt->settings.json ? stderr : stdout;

	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		const char *const *words = commands[i].words;

		fprintf(stream, "%-5s%-25s%s\n", words[0], words[1] != NULL ? words[1] : "",
			commands[i].help);
	}
	for (const struct setting *each = setting_table; each < setting_table + SETTINGS; each++)
		if (!each->serving)
			fprintf(stream, "set  %s %-*s%s\n", each->name,
				24 - (int)strlen(each->name),
				setting_argument(each) != NULL ? setting_argument(each) : "on|off",
				setting_help(each));
}

static void
obey(void *value, struct cmdline *cmdline, void *context)
{
	const struct rule *rule = context;
	struct prompt *prompt = rule->prompt;
	struct fault fault = {0};

	if (rule->command != NULL)
		rule->command->obey(prompt);
	else if (settings_set(&prompt->settings, rule->id, value, &fault) != 0)
		complain(prompt, &fault);
	fflush(stdout);
	if (prompt->quitting || stop_signalled())
		cmdline_quit(cmdline);
}

static const struct setting *
setting_of(const cmdline_parse_token_hdr_t *token)
{
	return ((const struct value_token *)token)->setting;
}

static int
parse_value(cmdline_parse_token_hdr_t *token __rte_unused, const char *text, void *value,
	    unsigned int size)
{
	int length = 0;

	while (!cmdline_isendoftoken(text[length]))
		length++;
	if (value != NULL)
		snprintf(value, size, "%.*s", length, text);
	return length > 0 ? length : -1;
}

static int
count_choices(cmdline_parse_token_hdr_t *token)
{
	const struct setting *setting = setting_of(token);
	int count = 0;

	while (setting->choice != NULL && setting->choice(count) != NULL)
		count++;
	return count;
}

static int
get_choice(cmdline_parse_token_hdr_t *token, int index, char *text, unsigned int size)
{
	return snprintf(text, size, "%s", setting_of(token)->choice(index)) < 0 ? -1 : 0;
}

static int
describe_value(cmdline_parse_token_hdr_t *token, char *text, unsigned int size)
{
	const char *argument = setting_argument(setting_of(token));

	return snprintf(text, size, "%s", argument != NULL ? argument : "on|off") < 0 ? -1 : 0;
}

/* Every token is parsed to the start of the result, which leaves the last there: the value. */
static cmdline_parse_inst_t *
instruction_for(struct rule *rule, const char *const *words, const char *help_text)
{
	static struct cmdline_token_ops value_ops = {parse_value, count_choices, get_choice,
						     describe_value};
	cmdline_parse_inst_t *instruction =
		calloc(1, sizeof(*instruction) + (WORDS_MAX + 1) * sizeof(void *));
	unsigned int count = 0;

	if (instruction == NULL)
		return NULL;
	instruction->f = obey;
	instruction->data = rule;
	instruction->help_str = help_text;
	for (; count < WORDS_MAX - 1 && words[count] != NULL; count++) {
		rule->words[count].hdr.ops = &cmdline_token_string_ops;
		rule->words[count].string_data.str = words[count];
		instruction->tokens[count] = &rule->words[count].hdr;
	}
	if (rule->command == NULL) {
		rule->value = (struct value_token){{.ops = &value_ops}, &setting_table[rule->id]};
		instruction->tokens[count] = &rule->value.header;
	}
	return instruction;
}

static void
build_grammar(struct prompt *prompt, struct rule *rules, cmdline_parse_ctx_t *grammar)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		*rules = (struct rule){.prompt = prompt, .command = &commands[i]};
		*grammar++ = instruction_for(rules++, commands[i].words, commands[i].help);
	}
	for (enum setting_id id = 0; id < SETTINGS; id++) {
		const char *const words[] = {"set", setting_table[id].name};

		if (setting_table[id].serving)
			continue;
		*rules = (struct rule){.prompt = prompt, .id = id};
		*grammar++ = instruction_for(rules++, words, setting_help(&setting_table[id]));
	}
}

/* Mistakes at a terminal are seen and put right there, so they leave the status alone. */
static void
read_terminal(struct prompt *prompt, cmdline_parse_ctx_t *grammar)
{
	struct cmdline *cmdline;
	struct termios modes;

	puts("`help` lists the commands. Tab completes, and ? explains.");
	cmdline = cmdline_stdin_new(grammar, "wharf-perf> ");
	/* The library makes Ctrl-C an editing key, which could not interrupt a command. */
	tcgetattr(STDIN_FILENO, &modes);
	modes.c_lflag |= ISIG;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	cmdline_interact(cmdline);
	cmdline_stdin_exit(cmdline);
	if (!prompt->quitting)
		putchar('\n');
	prompt->status = EXIT_SUCCESS;
}

static void
read_script(struct prompt *prompt, cmdline_parse_ctx_t *grammar)
{
	struct cmdline *cmdline = cmdline_new(grammar, "", -1, -1);
	char *line = NULL;
	size_t room = 0;

	while (!prompt->quitting && !stop_signalled() && getline(&line, &room, stdin) > 0) {
		struct fault fault = {0};
		char command[2 * SETTING_TEXT_MAX];
		int length = (int)strcspn(line, "\r\n");

		/* The parser needs the newline, which a last line may lack. */
		snprintf(command, sizeof(command), "%.*s\n",
			 RTE_MIN(length, (int)sizeof(command) - 2), line);
		if (cmdline_parse(cmdline, command) < 0)
			fault_set(&fault, EXIT_USAGE, "'%.*s' is not a command: `help` lists them",
				  RTE_MIN(length, 64), line);
		complain(prompt, &fault);
	}
	/* A script that ends in `start` wants the test's results. */
	if (!prompt->quitting && !is_endless(&prompt->run))
		collect(prompt);
	free(line);
	cmdline_free(cmdline);
}

int
prompt_run(const struct settings *settings)
{
	static struct prompt prompt = {
		.run = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
	};
	struct rule rules[RTE_DIM(commands) + SETTINGS];
	cmdline_parse_ctx_t grammar[RTE_DIM(rules) + 1] = {NULL};

	prompt.settings = *settings;
	build_grammar(&prompt, rules, grammar);
	(isatty(STDIN_FILENO) ? read_terminal : read_script)(&prompt, grammar);
	stop(&prompt);
	for (size_t i = 0; i < RTE_DIM(grammar); i++)
		free(grammar[i]);
	return prompt.status;
}
