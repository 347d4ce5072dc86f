/* What every program's command line has in common: PROGRAM [EAL options --] options. */
#ifndef APP_ARGUMENTS_H
#define APP_ARGUMENTS_H

/* Where the "--" that ends EAL's options is, or 0. The program's own follow that place. */
int arguments_divider(int argc, char **argv);

void arguments_print_version(void);

#endif
