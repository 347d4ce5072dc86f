/* Key files: the stored format, files as people save them or get them wrong, and keygen. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "base/key_text.h"
#include "fixture.h"

/* Frozen: every release reads these. Their checksums were worked out apart from the library. */
#define OLD   "wharf-key-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f546aac5f"
#define NEW   "wharf-key-1:a0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebf71662213"
#define THIRD "wharf-key-1:404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5fb71a4c13"
#define LATER "wharf-key-2:any+body/at=allb54de866"

#define WORD_CHARS (sizeof(OLD) - 1)
#define MARK	   "\xef\xbb\xbf"
#define NOBODY	   65534
#define ACL	   "system.posix_acl_access"

#define SAVE(literal) save("key", literal, sizeof(literal) - 1)

static char directory[] = "/tmp/wharf-keys-XXXXXX";

static void
enter(void)
{
	CHECK(mkdtemp(directory) != NULL && chdir(directory) == 0, "no directory: %m");
}

static int
remove_one(const char *path, const struct stat *status __rte_unused, int kind __rte_unused,
	   struct FTW *place __rte_unused)
{
	return remove(path);
}

static void
leave(void)
{
	CHECK(nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS) == 0, "it stays: %m");
}

TestSuite(key_file, .init = enter, .fini = leave, .timeout = 180);

static void
save(const char *path, const void *bytes, size_t length)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	cr_assert(write(fd, bytes, length) == (ssize_t)length && close(fd) == 0);
}

static const char *
contents(const char *path)
{
	static char text[KEY_TEXT_MAX + 1];
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, KEY_TEXT_MAX);

	cr_assert(length >= 0 && close(fd) == 0);
	text[length] = '\0';
	return text;
}

static struct stat
status_of(const char *path)
{
	struct stat status;

	cr_assert_eq(lstat(path, &status), 0);
	return status;
}

static void
expect_files(size_t count)
{
	glob_t found;

	cr_assert_eq(glob("*", GLOB_PERIOD, NULL, &found), 0);
	cr_assert_eq(found.gl_pathc, count + 2); /* With . and .. */
	globfree(&found);
}

static void
expect_old_and_new(const char *path)
{
	struct key_file file;

	OK(wf_key_file_read(path, &file));
	cr_assert_eq(file.count, 2);
	for (int i = 0; i < KEY_BYTES; i++)
		cr_assert(file.keys[0][i] == i && file.keys[1][i] == 0xa0 + i);
}

/* The sentence names the file, and nothing of a key is in it or left behind. */
static void
expect_refusal(const char *path, int code, const char *words)
{
	static const struct key_file none;
	struct key_file file;

	memset(&file, 0xff, sizeof(file));
	REFUSED(wf_key_file_read(path, &file), code, words);
	cr_assert_arr_eq(&file, &none, sizeof(file));
	cr_assert_not_null(strstr(wharf_error(), path), "%s", wharf_error());
	for (const char *c = strrchr(wharf_error(), '\''); *c != '\0'; c++)
		cr_assert_lt(strspn(c, "0123456789abcdef"), 6, "%s", wharf_error());
}

Test(key_file, version_1_is_read_for_ever)
{
	SAVE("# A comment.\n\n" OLD "\n" NEW "\n");
	expect_old_and_new("key");
}

Test(key_file, version_1_is_written_as_it_is_frozen)
{
	static struct key_text text;
	uint8_t key[KEY_BYTES];

	for (int i = 0; i < KEY_BYTES; i++)
		key[i] = 0xa0 + i;
	OK(wf_key_text_append(&text, key));
	cr_assert_eq(text.length, WORD_CHARS + 1);
	cr_assert_str_eq(text.bytes, NEW "\n");
}

Test(key_file, reads_the_same_however_it_was_saved)
{
	static const char *const forms[] = {
		OLD "\r\n" NEW "\r\n",
		OLD "\r" NEW "\r",
		OLD "\n" NEW,
		MARK OLD "\n" MARK "# Joined with cat.\r\n" NEW "\n",
		"\n \t\n  " OLD " \t\n\t" NEW "  \n\n",
		OLD " # Caf\xe9\n" NEW "#\n# " THIRD,
		OLD "\n" OLD "\n" NEW "\n" OLD "\n",
		OLD
		"\nWHARF-KEY-1: A0A1A2A3A4A5A6A7A8A9AAABACADAEAF b0b1b2b3b4b5b6b7b8b9babbbcbdBEBF"
		" 71662213",
	};

	for (size_t i = 0; i < RTE_DIM(forms); i++) {
		save("key", forms[i], strlen(forms[i]));
		expect_old_and_new("key");
	}
}

Test(key_file, each_typo_and_cut_is_damage)
{
	for (size_t i = 0; i < WORD_CHARS; i++) {
		bool in_key = i >= strlen("wharf-key-");
		char line[] = OLD;

		for (const char *typo = "0279fo"; *typo != '\0'; typo++) {
			line[i] = *typo == OLD[i] ? '!' : *typo;
			SAVE(line);
			expect_refusal("key", EBADMSG,
				       in_key ? "has been changed" : "neither a key");
		}
		save("key", OLD, i);
		expect_refusal("key", EBADMSG, in_key ? "cut short" : "wharf keygen");
	}
}

Test(key_file, newer_version_is_told_from_damage)
{
	SAVE(OLD "\r\n\r\n" LATER "\r\n");
	expect_refusal("key", EPROTONOSUPPORT, "line 3");
	expect_refusal("key", EPROTONOSUPPORT, "upgrade Wharf");
	SAVE(LATER "0");
	expect_refusal("key", EBADMSG, "copy the file again");
}

Test(key_file, other_contents_are_named)
{
#define CASE(bytes, words)                                                                         \
	{                                                                                          \
		bytes, sizeof(bytes) - 1, words                                                    \
	}
	static const struct {
		const char *bytes;
		size_t length;
		const char *words;
	} cases[] = {
		CASE("", "is empty"),
		CASE(MARK "\n# " OLD "\n", "has no key"),
		CASE("\xff\xfew\0h\0a\0r\0f\0", "UTF-16"),
		CASE("\xfe\xff\0w\0h\0a\0r\0f", "UTF-16"),
		CASE("#\0\n\0w\0h\0", "UTF-16"),
		CASE("\0w\0h\0a\0r\0f", "UTF-16"),
		CASE("\x9c\x01\xf3\x00\x7e\x12\xd4\x88", "raw bytes"),
		CASE("-----BEGIN PRIVATE KEY-----\nabcdef012345\n", "PEM"),
		CASE("wharf:5752012C0300020001\n", "region's descriptor"),
		CASE(OLD "\nabcdef0123456789\n", "line 2"),
		CASE(OLD "\n" NEW "\n" THIRD "\n", "more than two keys"),
		CASE(OLD NEW "\n", "give each key a line"),
		CASE(OLD "\0", "more follows"),
		CASE("wharf-key-1:gggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggg"
		     "93ec62d5",
		     "has been changed"),
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		save("key", cases[i].bytes, cases[i].length);
		/* A file that is no key is not one to chmod. */
		cr_assert_eq(chmod("key", 0644), 0);
		expect_refusal("key", EBADMSG, cases[i].words);
	}
}

Test(key_file, other_things_than_files_are_named)
{
	expect_refusal("missing", ENOENT, "wharf keygen");
	expect_refusal(directory, EBADMSG, "directory");
	expect_refusal("/dev/zero", EBADMSG, "device");
	SAVE(OLD);
	expect_refusal("key/inside", ENOTDIR, "check the path");
}

Test(key_file, size_is_limited_and_keygen_stays_within_it)
{
	static char text[KEY_TEXT_MAX] = OLD "\n" NEW "\n";

	memset(text + strlen(text), '#', sizeof(text) - strlen(text));
	save("key", text, sizeof(text));
	expect_old_and_new("key");
	cr_assert_eq(truncate("key", 1024 * MIB), 0);
	expect_refusal("key", EBADMSG, "16384 bytes");

	text[0] = '#';
	save("key", text, sizeof(text) - WORD_CHARS - 1);
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_ADD), EINVAL, "shorten its comments");
	save("key", text, sizeof(text) - WORD_CHARS - 2);
	OK(wharf_key_file_edit("key", WHARF_KEY_FILE_ADD));
	cr_assert_eq(status_of("key").st_size, KEY_TEXT_MAX);
}

Test(key_file, pipe_is_read_up_to_the_limit_and_not_changed)
{
	static const char text[KEY_TEXT_MAX + 1] = OLD "\n" NEW;
	char path[32];
	int ends[2];

	cr_assert_eq(pipe(ends), 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[0]);
	cr_assert_eq(write(ends[1], text, sizeof(text)), sizeof(text));
	expect_refusal(path, EBADMSG, "larger");
	cr_assert_gt(write(ends[1], text, strlen(text)), 0);
	close(ends[1]);
	REFUSED(wharf_key_file_edit(path, WHARF_KEY_FILE_DROP_OLD), EINVAL, "pipe");
	expect_old_and_new(path);
}

Test(key_file, mode_lets_the_group_read_and_no_more)
{
	SAVE(OLD "\n" NEW);
	cr_assert_eq(chmod("key", 0440), 0);
	expect_old_and_new("key");
	cr_assert_eq(chmod("key", 0604), 0);
	expect_refusal("key", EPERM, "world-readable: run chmod 600 key");
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_DROP_OLD), EPERM, "chmod 600 key");
	cr_assert_eq(chmod("key", 0620), 0);
	expect_refusal("key", EPERM, "group-writable: run chmod 600 key");
	cr_assert_eq(chmod("key", 0602), 0);
	expect_refusal("key", EPERM, "world-writable: run chmod 600 key");

	cr_assert_eq(chmod("key", 0), 0);
	cr_assert(chmod(".", 0755) == 0 && (getuid() != 0 || seteuid(NOBODY) == 0));
	expect_refusal("key", EACCES, "run as its owner");
	cr_assert_eq(seteuid(getuid()), 0);
}

Test(key_file, cure_works_when_pasted)
{
	static const char *const names[] = {"a b",	    "it's", "-R",
					    "$(touch x);*", "~",    "caf\xc3\xa9"};
	char unquotable[2][256] = {"two\nlines"};
	struct key_file file;

	for (size_t i = 0; i < RTE_DIM(names); i++) {
		OK(wharf_key_file_edit(names[i], WHARF_KEY_FILE_CREATE));
		cr_assert_eq(chmod(names[i], 0644), 0);
		REFUSED(wf_key_file_read(names[i], &file), EPERM, "chmod 600 ");
		/* NOLINTNEXTLINE(cert-env33-c): what a shell makes of it is the point. */
		cr_assert_eq(system(strstr(wharf_error(), "chmod 600 ")), 0);
		OK(wf_key_file_read(names[i], &file));
	}
	expect_files(RTE_DIM(names));

	memset(unquotable[1], 'x', sizeof(unquotable[1]) - 1);
	for (size_t i = 0; i < RTE_DIM(unquotable); i++) {
		OK(wharf_key_file_edit(unquotable[i], WHARF_KEY_FILE_CREATE));
		cr_assert_eq(chmod(unquotable[i], 0644), 0);
		REFUSED(wf_key_file_read(unquotable[i], &file), EPERM, "give it mode 600");
	}
}

Test(key_file, created_for_its_owner_alone_under_any_umask)
{
	struct key_file files[2];

	for (int i = 0; i < 2; i++) {
		umask(i == 0 ? 0 : 0777);
		OK(wharf_key_file_edit("key", WHARF_KEY_FILE_CREATE));
		cr_assert_eq(status_of("key").st_mode, S_IFREG | 0600);
		OK(wf_key_file_read("key", &files[i]));
		cr_assert(files[i].count == 1 && unlink("key") == 0);
	}
	cr_assert_arr_neq(files[0].keys[0], files[1].keys[0], KEY_BYTES);
}

Test(key_file, keygen_refuses_and_changes_nothing)
{
	SAVE(OLD "\n" OLD);
	cr_assert_eq(symlink("missing", "link"), 0);
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_CREATE), EEXIST, "never overwritten");
	REFUSED(wharf_key_file_edit("link", WHARF_KEY_FILE_CREATE), EEXIST, "never overwritten");
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_DROP_OLD), EINVAL, "no old key");
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_DROP_OLD + 1), EINVAL, "no action");
	cr_assert_str_eq(contents("key"), OLD "\n" OLD);
	SAVE(OLD "\n" NEW);
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_ADD), EEXIST, "--drop-old");
	cr_assert_str_eq(contents("key"), OLD "\n" NEW);
	SAVE("notes\n");
	REFUSED(wharf_key_file_edit("key", WHARF_KEY_FILE_ADD), EBADMSG, "neither a key");
	cr_assert_str_eq(contents("key"), "notes\n");

	REFUSED(wharf_key_file_edit("missing", WHARF_KEY_FILE_ADD), ENOENT, "no key file");
	REFUSED(wharf_key_file_edit("missing/key", WHARF_KEY_FILE_CREATE), ENOENT,
		"make its directory");
	REFUSED(wharf_key_file_edit(".", WHARF_KEY_FILE_ADD), EBADMSG, "directory");
	REFUSED(wharf_key_file_edit("", WHARF_KEY_FILE_CREATE), EINVAL, "empty");
	REFUSED(wharf_key_file_edit(NULL, WHARF_KEY_FILE_CREATE), EINVAL, "path");
	expect_files(2);
}

Test(key_file, change_over_keeps_comments_mode_owner_and_link)
{
#define BEFORE MARK "# Ours.\r\n" OLD "\r\n\r\n " OLD " # Again.\r\n# The end."
#define AFTER  MARK "# Ours.\r\n\r\n# Again.\r\n# The end.\r\n"
	uid_t owner = getuid() == 0 ? NOBODY : getuid();
	gid_t group = getuid() == 0 ? NOBODY : getgid();
	struct key_file both;
	struct key_file one;
	struct stat status;

	SAVE(BEFORE);
	cr_assert(chown("key", owner, group) == 0 && chmod("key", 0440) == 0);
	cr_assert(mkdir("links", 0700) == 0 && symlink("../key", "links/key") == 0);
	OK(wharf_key_file_edit("links/key", WHARF_KEY_FILE_ADD));
	cr_assert_arr_eq(contents("key"), BEFORE "\r\nwharf-key-1:", sizeof(BEFORE) + 13);
	OK(wf_key_file_read("key", &both));
	cr_assert(both.count == 2 && both.keys[0][KEY_BYTES - 1] == KEY_BYTES - 1);

	OK(wharf_key_file_edit("links/key", WHARF_KEY_FILE_DROP_OLD));
	cr_assert_arr_eq(contents("key"), AFTER, strlen(AFTER));
	cr_assert_eq(strlen(contents("key")), strlen(AFTER) + WORD_CHARS + 2);
	OK(wf_key_file_read("key", &one));
	cr_assert_eq(one.count, 1);
	cr_assert_arr_eq(one.keys[0], both.keys[1], KEY_BYTES);

	status = status_of("key");
	cr_assert_eq(status.st_mode, S_IFREG | 0440);
	cr_assert(status.st_uid == owner && status.st_gid == group);
	cr_assert(S_ISLNK(status_of("links/key").st_mode));
	expect_files(2);
}

Test(key_file, change_keeps_its_access_list_and_inherits_none)
{
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {{POSIX_ACL_XATTR_VERSION},
		 {{ACL_USER_OBJ, ACL_READ | ACL_WRITE, ACL_UNDEFINED_ID},
		  {ACL_USER, ACL_READ, NOBODY},
		  {ACL_GROUP_OBJ, 0, ACL_UNDEFINED_ID},
		  {ACL_MASK, ACL_READ, ACL_UNDEFINED_ID},
		  {ACL_OTHER, 0, ACL_UNDEFINED_ID}}};
	char kept[sizeof(acl)];

	SAVE(OLD);
	cr_assert_eq(setxattr("key", ACL, &acl, sizeof(acl), 0), 0, "/tmp has no ACLs");
	OK(wharf_key_file_edit("key", WHARF_KEY_FILE_ADD));
	cr_assert_eq(getxattr("key", ACL, kept, sizeof(kept)), sizeof(acl));
	cr_assert_arr_eq(kept, &acl, sizeof(acl));

	cr_assert_eq(removexattr("key", ACL), 0);
	cr_assert_eq(setxattr(".", "system.posix_acl_default", &acl, sizeof(acl), 0), 0);
	OK(wharf_key_file_edit("key", WHARF_KEY_FILE_DROP_OLD));
	cr_assert(getxattr("key", ACL, kept, sizeof(kept)) == -1 && errno == ENODATA);
}

/* A limit on the size of files cuts a write short, as a full disk does, and needs no root. */
static int
keygen_without_room(const char *path, enum wharf_key_file_action action)
{
	struct rlimit limit;
	int result;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){WORD_CHARS / 2, limit.rlim_max});
	result = wharf_key_file_edit(path, action);
	setrlimit(RLIMIT_FSIZE, &limit);
	return result;
}

Test(key_file, full_disk_leaves_the_file_and_no_litter)
{
	REFUSED(keygen_without_room("key", WHARF_KEY_FILE_CREATE), EFBIG, "make room");
	expect_files(0);
	SAVE(OLD);
	REFUSED(keygen_without_room("key", WHARF_KEY_FILE_ADD), EFBIG, "make room");
	cr_assert_str_eq(contents("key"), OLD);
	SAVE(OLD "\n" NEW);
	REFUSED(keygen_without_room("key", WHARF_KEY_FILE_DROP_OLD), EFBIG, "make room");
	cr_assert_str_eq(contents("key"), OLD "\n" NEW);
	expect_files(1);
}

static void *
add_key(void *result)
{
	*(int *)result = wharf_key_file_edit("key", WHARF_KEY_FILE_ADD);
	return NULL;
}

Test(key_file, of_additions_at_once_one_succeeds)
{
	pthread_t threads[8];
	int results[RTE_DIM(threads)];
	int added = 0;

	SAVE(OLD);
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_key, &results[i]), 0);
	for (size_t i = 0; i < RTE_DIM(threads); i++) {
		pthread_join(threads[i], NULL);
		cr_assert(results[i] == 0 || results[i] == -EEXIST);
		added += results[i] == 0;
	}
	cr_assert_eq(added, 1);
	expect_files(1);
}
