/* Standing in for a function, with the linker's --wrap=NAME. */
#ifndef TEST_WRAP_H
#define TEST_WRAP_H

/* Begins the stand-in's definition, and declares the function itself as real_NAME(). */
#define WRAP(type, name, ...)                                                                      \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                    \
	type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                 \
	type wrapped_##name(__VA_ARGS__)

#endif
