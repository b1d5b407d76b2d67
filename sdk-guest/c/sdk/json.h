// Just enough JSON to read a tool's string arguments. For more, add a JSON library's source beside your own.
#ifndef PIHOST_JSON_H
#define PIHOST_JSON_H

#include "plugin.h"

// Finds the string member `key` of a JSON object from the host, and writes it to `value` with its escapes decoded.
// Returns false if there is no such member or it is not a string. Otherwise `value->ptr` ends with a 0, past its
// length, and is yours to `free`.
bool pihost_json_string(const plugin_string_t *object, const char *key, plugin_string_t *value);

#endif
