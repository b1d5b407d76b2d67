#include "json.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} reader_t;

// The next byte, or 0 at the end. JSON text never holds a raw 0.
static uint8_t next(reader_t *reader) { return reader->at < reader->end ? *reader->at++ : 0; }

static uint32_t read_hex4(reader_t *reader) {
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        digits[i] = (char)next(reader);
    }
    return (uint32_t)strtoul(digits, NULL, 16);
}

// Reads what follows `\u`. The host's JSON is valid, so a high surrogate is always followed by a low one.
static uint32_t read_unicode(reader_t *reader) {
    uint32_t unit = read_hex4(reader);
    if (unit < 0xD800 || unit > 0xDBFF) {
        return unit;
    }
    next(reader);
    next(reader);
    return 0x10000 + ((unit & 0x3FF) << 10) + (read_hex4(reader) & 0x3FF);
}

// Reads what follows a backslash.
static uint32_t read_escape(reader_t *reader) {
    uint8_t letter = next(reader);
    switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': return read_unicode(reader);
    default: return letter;
    }
}

static void push_utf8(plugin_string_t *text, uint32_t code) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text->ptr[text->len++] = (uint8_t)(lead[trailing] | code >> 6 * trailing);
    while (trailing-- > 0) {
        text->ptr[text->len++] = (uint8_t)(0x80 | (code >> 6 * trailing & 0x3F));
    }
}

// Reads what follows an opening quote into `text`, which has room: decoding never makes a string longer.
static void read_string(reader_t *reader, plugin_string_t *text) {
    text->len = 0;
    for (uint8_t byte; (byte = next(reader)) && byte != '"';) {
        if (byte == '\\') {
            push_utf8(text, read_escape(reader));
        } else {
            text->ptr[text->len++] = byte;
        }
    }
}

bool pihost_json_string(const plugin_string_t *object, const char *key, plugin_string_t *value) {
    reader_t reader = {object->ptr, object->ptr + object->len};
    plugin_string_t text = {malloc(object->len + 1), 0};
    if (!text.ptr) {
        abort();
    }
    int depth = 0;
    bool is_wanted = false;
    for (uint8_t byte; (byte = next(&reader));) {
        if (byte == '"') {
            read_string(&reader, &text);
            if (is_wanted) {
                text.ptr[text.len] = 0;
                *value = text;
                return true;
            }
        } else if (!strchr(" \t\r\n", byte)) {
            depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
            // At a colon, the string read last is the member's name.
            is_wanted = byte == ':' && depth == 1 && text.len == strlen(key) && !memcmp(text.ptr, key, text.len);
        }
    }
    free(text.ptr);
    return false;
}
