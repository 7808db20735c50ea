// Passes that announce themselves: from the host's own sources, and from plugins.
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/text.h"
#include "pipeline/pipeline.h"

// Newest first. Constructors add to it, and nothing is ever taken out.
static _Atomic(optp_announcement *) announcements;
static _Thread_local bool is_loading_plugin;

void optp_announce_pass(optp_announcement *announcement)
{
    announcement->is_from_plugin = is_loading_plugin;
    announcement->next = atomic_load(&announcements);
    while (!atomic_compare_exchange_weak(&announcements, &announcement->next, announcement))
        continue;
}

// The loader's record of the file that holds an address.
static void *module_of(const void *address)
{
    Dl_info unused;
    void *module = NULL;
    dladdr1(address, &unused, &module, RTLD_DL_LINKMAP);
    return module;
}

// Those of a plugin, or for NULL those of the host, newest first.
static optp_list announced_by(optp_context *context, const void *plugin)
{
    optp_list passes = {0};
    for (const optp_announcement *at = atomic_load(&announcements); at; at = at->next) {
        if (plugin ? module_of(at) != plugin : at->is_from_plugin)
            continue;
        if (at->api_version != OPTP_API_VERSION)
            fail(context, OPTP_VERSION_MISMATCH,
                 "it was built for API version %d, and this optpipe has API version %d",
                 at->api_version, OPTP_API_VERSION);
        optp_list_add(scratch(context), &passes, at->pass);
    }
    return passes;
}

static void register_passes(optp_context *context, optp_list newest_first)
{
    while (newest_first.count)
        optp_register_pass(context, newest_first.items[--newest_first.count]);
}

void register_announced_passes(optp_context *context)
{
    register_passes(context, announced_by(context, NULL));
}

bool optp_load_plugin(optp_context *context, const char *path)
{
    ENTER_API(context, false);
    // Without a slash, the loader would search the system's folders. Binding is lazy, so that a
    // plugin for another version gets to say which.
    const char *located = strchr(path, '/') ? path : optp_format(scratch(context), "./%s", path);
    is_loading_plugin = true;
    void *handle = dlopen(located, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE), *plugin = NULL;
    is_loading_plugin = false;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &plugin))
        fail(context, OPTP_BAD_CONFIG, "cannot load the plugin: %s", dlerror());

    set_error_subject(context, path);
    optp_list passes = announced_by(context, plugin);
    void (*register_more)(optp_context *) =
        (void (*)(optp_context *))dlsym(handle, "optp_plugin_register");
    if (!passes.count && !register_more)
        fail(context, OPTP_BAD_CONFIG, "it is no optpipe plugin: it announces no pass");
    if (register_more)
        register_more(context);
    register_passes(context, passes);
    return true;
}
