#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"
#include "plugin.h"

static uint32_t hello_tool;

bool exports_plugin_init(plugin_string_t *error) {
    pihost_plugin_tools_tool_t tool = {0};
    plugin_string_set(&tool.name, "hello");
    plugin_string_set(&tool.description, "Greets someone by name.");
    plugin_string_set(&tool.parameters,
                      "{\"type\": \"object\", \"required\": [\"name\"],"
                      " \"properties\": {\"name\": {\"type\": \"string\", \"description\": \"Who to greet\"}}}");
    pihost_plugin_tools_error_t refusal;
    if (!pihost_plugin_tools_add(&tool, &hello_tool, &refusal)) {
        *error = refusal.message;
        return false;
    }
    return true;
}

static void hello(const pihost_plugin_tools_invocation_t *call) {
    // The host has checked the arguments against the schema, so the name is there.
    plugin_string_t name;
    bool has_name = pihost_json_string(&call->arguments, "name", &name);
    assert(has_name);

    char *greeting;
    int length = asprintf(&greeting, "Hello, %s!", (char *)name.ptr);
    assert(length >= 0);
    pihost_plugin_tools_tool_output_t output = {0};
    plugin_string_set(&output.text, greeting);
    pihost_plugin_tools_finish(call->reply, &output);
    free(greeting);
    free(name.ptr);
}

void exports_plugin_wake(uint32_t handle) {
    pihost_plugin_tools_invocation_t call;
    if (handle == hello_tool && pihost_plugin_tools_take_invocation(handle, &call)) {
        hello(&call);
        pihost_plugin_tools_invocation_free(&call);
    }
}
