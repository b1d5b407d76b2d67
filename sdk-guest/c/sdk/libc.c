// Answers the system calls that <stdio.h> needs, since a plugin's module may import none. Standard output and standard
// error go to the plugin's log, a line at a time.

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <wasi/api.h>

#include "plugin.h"

// The name by which wasi-libc calls an import.
#define SYSTEM_CALL(name) __imported_wasi_snapshot_preview1_##name

static plugin_string_t line;
static size_t capacity;

static void log_byte(uint8_t byte) {
    if (byte == '\n') {
        pihost_plugin_runtime_log(PIHOST_PLUGIN_TYPES_LEVEL_INFO, &line);
        line.len = 0;
        return;
    }
    if (line.len == capacity) {
        capacity = 2 * capacity + 128;
        if (!(line.ptr = realloc(line.ptr, capacity))) {
            abort();
        }
    }
    line.ptr[line.len++] = byte;
}

int32_t SYSTEM_CALL(fd_write)(int32_t, const __wasi_ciovec_t *parts, size_t count, size_t *written) {
    *written = 0;
    for (size_t part = 0; part < count; part++) {
        for (size_t i = 0; i < parts[part].buf_len; i++) {
            log_byte(parts[part].buf[i]);
        }
        *written += parts[part].buf_len;
    }
    return __WASI_ERRNO_SUCCESS;
}

// Looking like a terminal makes libc pass on each line as it ends. A plugin never exits, so nothing else would.
int32_t SYSTEM_CALL(fd_fdstat_get)(int32_t, __wasi_fdstat_t *status) {
    *status = (__wasi_fdstat_t){.fs_filetype = __WASI_FILETYPE_CHARACTER_DEVICE};
    return __WASI_ERRNO_SUCCESS;
}

int32_t SYSTEM_CALL(fd_seek)(int32_t, int64_t, int32_t, __wasi_filesize_t *) { return __WASI_ERRNO_SPIPE; }

int32_t SYSTEM_CALL(fd_close)(int32_t) { return __WASI_ERRNO_SUCCESS; }

// A failed `assert` shows the user its condition and place.
_Noreturn void __assert_fail(const char *condition, const char *file, int number, const char *) {
    char message[512];
    snprintf(message, sizeof message, "assertion failed: %s (%s:%d)", condition, file, number);
    plugin_string_t words;
    plugin_string_set(&words, message);
    pihost_plugin_runtime_last_words(&words);
    abort();
}
