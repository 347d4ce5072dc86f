/* Network namespaces, which need root. A program that has TEST_ROOT set is skipped without it. */
#ifndef TEST_NAMESPACE_H
#define TEST_NAMESPACE_H

/* Moves this thread into a new one. It has no name, so it goes when this process does. */
int namespace_create(void);
void namespace_enter(int namespace);

/* Joins this thread's namespace to another by a veth pair, both ends up. */
void namespace_link(const char *near_name, int far, const char *far_name);

/* Runs a command in this thread's namespace. It must succeed. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
