/* What the sanitizers cannot see for themselves. In other builds these are nothing. */
#ifndef WHARF_BASE_SANITIZER_H
#define WHARF_BASE_SANITIZER_H

#ifdef __has_feature
#define WF_HAS_FEATURE(feature) __has_feature(feature)
#else
#define WF_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || WF_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define wf_asan_poison(at, size)   __asan_poison_memory_region(at, size)
#define wf_asan_unpoison(at, size) __asan_unpoison_memory_region(at, size)
#else
#define wf_asan_poison(at, size)   ((void)0)
#define wf_asan_unpoison(at, size) ((void)0)
#endif

/* For a hand-over between threads that happens inside DPDK, which is not instrumented. */
#if defined(__SANITIZE_THREAD__) || WF_HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define wf_tsan_release(object) __tsan_release(object)
#define wf_tsan_acquire(object) __tsan_acquire(object)
#else
#define wf_tsan_release(object) ((void)(object))
#define wf_tsan_acquire(object) ((void)(object))
#endif

#endif
