/* Being a good guest in somebody's process. */
#include <glob.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log.h"
#include "posts.h"

SUITE(guest);

static size_t
matches(const char *pattern)
{
	glob_t found = {0};
	size_t count;

	WORKS(glob(pattern, 0, NULL, &found));
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static bool
answers(const struct fi_info *hints)
{
	struct fi_info *list;

	if (fi_getinfo(VERSION, NULL, NULL, 0, hints, &list) != 0)
		return false;
	for (struct fi_info *info = keep_info(list); info != NULL; info = info->next)
		if (strstr(info->fabric_attr->prov_name, "wharf") != NULL)
			return true;
	return false;
}

Test(guest, is_silent_unless_named_or_configured_and_starts_nothing_to_answer)
{
	const size_t threads = matches("/proc/self/task/*");
	const size_t descriptors = matches("/proc/self/fd/*");
	struct fi_info *others = keep_info(fi_allocinfo());

	cr_assert(answers(NULL));
	set_parameter("DEV", NULL);
	cr_assert_not(answers(NULL));
	cr_assert_not(answers(others));
	others->fabric_attr->prov_name = strdup("^tcp");
	cr_assert_not(answers(others));
	cr_assert(answers(named_hints()));
	GIVES(matches("/proc/self/task/*"), threads);
	GIVES(matches("/proc/self/fd/*"), descriptors);
}

Test(guest, answers_if_the_environment_names_it)
{
	set_parameter("DEV", NULL);
	WORKS(setenv("FI_PROVIDER", "tcp,wharf", 1));
	cr_assert(answers(NULL));
}

Test(guest, is_not_named_by_a_list_of_those_to_leave_out)
{
	set_parameter("DEV", NULL);
	WORKS(setenv("FI_PROVIDER", "^tcp,wharfs", 1));
	cr_assert_not(answers(NULL));
}

Test(guest, leaves_no_thread_or_descriptor_behind_a_domain)
{
	size_t threads = 0;
	size_t descriptors = 0;

	/* The first starts EAL, which stays. */
	for (size_t round = 0; round < 3; round++) {
		START(.type = round == 1 ? FI_EP_RDM : FI_EP_MSG, .progress = FI_PROGRESS_AUTO,
		      .wait_obj = FI_WAIT_FD);
		exchange(client, server, 10);
		sides_end();
		if (round == 0) {
			threads = matches("/proc/self/task/*");
			descriptors = matches("/proc/self/fd/*");
		}
		EVENTUALLY(matches("/proc/self/task/*") <= threads);
		GIVES(matches("/proc/self/fd/*"), descriptors);
	}
}

Test(guest, says_what_a_domain_carried)
{
	static const char label[] = "carried: bytes_sent=";
	const char *line;

	log_listen(FI_LOG_INFO);
	START();
	exchange(server, client, LARGE);
	sides_end();
	line = log_find(label);
	cr_assert_not_null(line);
	cr_assert_geq(strtoul(line + strlen(label), NULL, 10), LARGE);
}

Test(guest, shares_memory_unless_given_a_device_that_does_not)
{
	for (int given = 0; given < 2; given++) {
		set_parameter("DEV", given ? LOOPBACK : NULL);
		log_listen(FI_LOG_INFO);
		START();
		exchange(server, client, LARGE);
		sides_end();
		cr_assert_not_null(log_find(given ? " channels=1 channels_on_shm=0\n" :
						    " channels=1 channels_on_shm=1\n"));
	}
}

Test(guest, child_cannot_use_its_parents_endpoints_and_does_them_no_harm)
{
	pid_t child;
	int status;

	START();
	exchange(client, server, 10);
	child = fork();
	if (child == 0) {
		FAILS(fi_send(client->ep, "", 1, NULL, client->peer, NULL));
		FAILS(fi_inject(client->ep, "", 1, client->peer));
		fi_close(&client->ep->fid);
		_exit(0);
	}
	GIVES(waitpid(child, &status, 0), child);
	WORKS(status);
	exchange(client, server, LARGE);
	exchange(server, client, 10);
}

Test(guest, program_may_exit_with_everything_open)
{
	union name name;
	int channel[2];
	pid_t child;
	int status;

	WORKS(pipe(channel));
	/* Before anything is open, so the child is a process like any other. */
	child = fork();
	server = SIDE(.progress = FI_PROGRESS_AUTO);
	side_endpoint(server, server->info);
	WORKS(fi_enable(server->ep));
	if (child == 0) {
		GIVES(read(channel[0], &name, sizeof(name)), sizeof(name));
		GIVES(fi_av_insert(server->av, &name, 1, &server->peer, 0, NULL), 1);
		ENTRY(server->sent, post_send(server, 10));
		post_receive(server, 10);
		post_send(server, LARGE);
		exit(0);
	}
	name = name_of(&server->ep->fid);
	GIVES(write(channel[1], &name, sizeof(name)), sizeof(name));
	GIVES(waitpid(child, &status, 0), child);
	WORKS(status);
	ENTRY(server->received, post_receive(server, 10), FI_MSG | FI_RECV, 10);
}
