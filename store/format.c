#include "store/format.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
	char magic[16];
	char other_fields[52];
	uint32_t application_id;
} SqliteHeader;

FileKind format_identify(const char *path)
{
	struct stat status;
	if (lstat(path, &status) != 0)
		return errno == ENOENT ? FILE_MISSING : FILE_UNREADABLE;
	if (stat(path, &status) != 0)
		return FILE_FOREIGN;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? FILE_FOLDER : FILE_FOREIGN;
	if (status.st_size == 0)
		return FILE_EMPTY;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return errno == ENOENT ? FILE_MISSING : FILE_UNREADABLE;
	SqliteHeader header;
	bool ours = read(fd, &header, sizeof header) == sizeof header &&
		    memcmp(header.magic, "SQLite format 3", sizeof header.magic) == 0 &&
		    GUINT32_FROM_BE(header.application_id) == FORMAT_APPLICATION_ID;
	close(fd);
	return ours ? FILE_DATABASE : FILE_FOREIGN;
}
