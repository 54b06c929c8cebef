/* What marks a file as a ptstack database. The numbers are those that sql/schema.sql sets. */
#pragma once

enum {
	FORMAT_APPLICATION_ID = 0x70747374,
	FORMAT_VERSION = 1,
	FORMAT_PAGE_SIZE = 4096,
};

typedef enum {
	FILE_MISSING,
	FILE_UNREADABLE, /* errno says why */
	FILE_FOLDER,
	FILE_EMPTY,
	FILE_FOREIGN, /* devices, pipes and links to nothing too */
	FILE_DATABASE,
} FileKind;

/* Looks at the file's header only, following links. Never blocks, and changes nothing. */
FileKind format_identify(const char *path);
