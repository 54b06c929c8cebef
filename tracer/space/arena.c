#include "tracer/space/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	CHILD_SHARE = 64 << 20,
	MOVE_AT_ONCE = 4 << 20,
};

static const char NAME[] = "ptstack";

void arena_init(Arena *arena, GArray *mapped)
{
	*arena = (Arena){ .fd = -1,
			  .mapped = mapped,
			  .given = g_array_new(false, false, sizeof(Extent)) };
}

void arena_deinit(Arena *arena)
{
	for (guint i = 0; i < arena->given->len; i++) {
		const Extent *extent = &g_array_index(arena->given, Extent, i);

		/* The program's children may map it still. */
		arena_clear(arena, extent, 0, extent->size);
		munmap(extent->local, extent->size);
	}
	g_array_unref(arena->given);
	if (arena->fd >= 0)
		close(arena->fd);
}

static bool succeeded(int64_t result)
{
	if (result < 0)
		errno = (int)-result;
	return result >= 0;
}

static void set_spare(Arena *arena, uint64_t remote, uint64_t size)
{
	Range range = { remote, remote + size };

	arena->spare.remote = remote;
	arena->spare.size = size;
	if (arena->injector)
		g_array_append_val(arena->mapped, range);
}

bool arena_open_private(Arena *arena)
{
	arena->fd = memfd_create(NAME, MFD_CLOEXEC);
	arena->can_grow = true;
	return arena->fd >= 0;
}

bool arena_open_shared(Arena *arena, Injector *injector, const Memory *memory)
{
	uint64_t name = inject_bytes(injector->tracee, memory, NAME, sizeof NAME);
	int64_t fd = INJECT(injector, SYS_memfd_create, name, MFD_CLOEXEC);

	if (!succeeded(fd))
		return false;

	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", injector->tracee->tid, (int)fd);
	int own_fd = open(path, O_RDWR | O_CLOEXEC);
	int64_t remote = own_fd < 0 || fchmod(own_fd, 0600) < 0
				 ? -errno
				 : INJECT(injector, SYS_mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE,
					  MAP_SHARED, (uint64_t)fd, 0);

	INJECT(injector, SYS_close, (uint64_t)fd);
	if (remote < 0) {
		close(own_fd);
		return succeeded(remote);
	}
	arena->fd = own_fd;
	arena->injector = injector;
	arena->can_grow = true;
	set_spare(arena, (uint64_t)remote, PAGE_BYTES);
	return true;
}

static Extent split_spare(Arena *arena, uint64_t size)
{
	Extent extent = { .remote = arena->injector ? arena->spare.remote : 0,
			  .offset = arena->spare.offset,
			  .size = size };

	arena->spare.remote += size;
	arena->spare.offset += size;
	arena->spare.size -= size;
	return extent;
}

bool arena_open_inherited(Arena *arena, Injector *injector, Arena *parent)
{
	if (parent->spare.size <= PAGE_BYTES)
		return false;
	arena->fd = fcntl(parent->fd, F_DUPFD_CLOEXEC, 0);
	arena->injector = injector;
	arena->spare = split_spare(parent, page_down(MIN(parent->spare.size / 2, CHILD_SHARE)));
	return arena->fd >= 0;
}

bool arena_reserve(Arena *arena, uint64_t size)
{
	Extent *spare = &arena->spare;
	int64_t remote = 0;

	size += PAGE_BYTES;
	if (spare->size >= size)
		return true;
	if (!arena->can_grow)
		return succeeded(-ENOMEM);
	if (ftruncate(arena->fd, (off_t)(spare->offset + size)) < 0)
		return false;
	if (arena->injector) {
		remote = INJECT(arena->injector, SYS_mremap, spare->remote, spare->size, size,
				MREMAP_MAYMOVE);
		if (!succeeded(remote))
			return false;
		/* The spare part may have moved, and what comes in its place is the program's. */
		for (guint i = arena->mapped->len; i-- > 0;) {
			Range *range = &g_array_index(arena->mapped, Range, i);

			if (range->low <= spare->remote && spare->remote < range->high)
				range->high = spare->remote;
		}
	}
	set_spare(arena, (uint64_t)remote, size);
	return true;
}

bool arena_take(Arena *arena, uint64_t size, Extent *extent)
{
	size = page_up(size);
	if (!arena_reserve(arena, size))
		return false;

	void *local = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, arena->fd,
			   (off_t)arena->spare.offset);

	if (local == MAP_FAILED)
		return false;
	*extent = split_spare(arena, size);
	extent->local = local;
	g_array_append_val(arena->given, *extent);
	return true;
}

void arena_clear(const Arena *arena, const Extent *extent, uint64_t from, uint64_t size)
{
	fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(extent->offset + from), (off_t)size);
}

void arena_move(const Arena *arena, const Extent *source, uint64_t from, const Extent *destination,
		uint64_t to, uint64_t size)
{
	off_t start = (off_t)(source->offset + from), end = start + (off_t)size;

	for (off_t data = start; (data = lseek(arena->fd, data, SEEK_DATA)) >= 0 && data < end;) {
		off_t hole = lseek(arena->fd, data, SEEK_HOLE);
		uint64_t done = (uint64_t)(data - start);
		uint64_t length = (uint64_t)(MIN(MIN(hole, end), data + MOVE_AT_ONCE) - data);

		memcpy(destination->local + to + done, source->local + from + done, length);
		arena_clear(arena, source, from + done, length);
		data += (off_t)length;
	}
}
