/* Preloaded into a process, this counts what glibc's malloc has handed out, and remembers the most. */

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static atomic_long held, peak;

static long chunk_bytes(void *block) { return block ? malloc_usable_size(block) + sizeof(size_t) : 0; }

static void *counted(void *block) {
    long now = held += chunk_bytes(block);
    if (now > peak) peak = now;
    return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

void *realloc(void *block, size_t size) {
    held -= chunk_bytes(block);
    return counted(__libc_realloc(block, size));
}

void free(void *block) {
    held -= chunk_bytes(block);
    __libc_free(block);
}

long restart_counting(void) { return peak = held; }
long highest_count(void) { return peak; }
