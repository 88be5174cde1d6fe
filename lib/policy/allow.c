#include "policy/allow.h"

#include "base/text.h"

#define V4(a, b, c, bits) {[10] = 0xff, 0xff, a, b, c}, 96 + (bits)

static const char benchmarking[] = "benchmarking";

/* The first row that holds an address names its class. A row with no class is public. */
static const struct range {
    uint8_t address[16];
    unsigned prefix;
    const char *class;
} ranges[] = {
    {V4(0, 0, 0, 8), "unspecified"},
    {V4(10, 0, 0, 8), "private"},
    {V4(100, 64, 0, 10), "carrier-grade NAT"},
    {V4(127, 0, 0, 8), "loopback"},
    {V4(169, 254, 0, 16), "link-local"},
    {V4(172, 16, 0, 12), "private"},
    {V4(192, 0, 0, 24), "reserved"},
    {V4(192, 168, 0, 16), "private"},
    {V4(198, 18, 0, 15), benchmarking},
    {V4(224, 0, 0, 4), "multicast"},
    {V4(240, 0, 0, 4), "reserved"},
    {{[10] = 0xff, 0xff, 168, 63, 129, 16}, 128, "cloud metadata"}, /* Azure's */
    {V4(0, 0, 0, 0), NULL},
    {{0}, 128, "unspecified"},
    {{[15] = 1}, 128, "loopback"},
    {{0xfc}, 7, "private"},
    {{0xfe, 0x80}, 10, "link-local"},
    {{0xfe, 0xc0}, 10, "private"},
    {{0xff}, 8, "multicast"},
    {{0x20, 0x01, 0, 0}, 32, "Teredo"},
    {{0x20, 0x01, 0, 2, 0, 0}, 48, benchmarking},
    {{0x20}, 3, NULL},
    {{0}, 0, "reserved"}, /* with the IPv4-compatible, translated and local NAT64 forms */
};

/* NAT64 and 6to4 addresses are as good as the IPv4 address in them. */
static const struct embedding {
    uint8_t address[16];
    unsigned prefix;
} embeddings[] = {{{0, 0x64, 0xff, 0x9b}, 96}, {{0x20, 0x02}, 16}};

const struct host_entry *allow_entry(const struct policy *policy, const struct host_entry *target)
{
    EACH (entry, policy->net.allow)
        if (host_entry_covers(entry, target))
            return entry;
    return NULL;
}

static const char *listed_class(const uint8_t address[16])
{
    const struct range *range = ranges;
    while (!range_holds(range->address, range->prefix, address))
        range++;
    return range->class;
}

const char *address_class(const uint8_t address[16])
{
    EACH_OF (form, embeddings)
        if (range_holds(form->address, form->prefix, address)) {
            uint8_t inner[16] = {[10] = 0xff, 0xff};
            memcpy(inner + 12, address + form->prefix / 8, 4);
            return listed_class(inner) ? "translated private" : NULL;
        }
    return listed_class(address);
}

const char *address_refusal(const struct policy *policy, const uint8_t address[16], uint16_t port)
{
    struct host_entry target = {.kind = HOST_ADDRESS, .prefix = 128, .port = port};
    memcpy(target.address, address, sizeof target.address);
    if (allow_entry(policy, &target))
        return NULL;
    const char *class = address_class(address);
    /* Some VPNs give every name such an address. Under net.public the run could choose the name. */
    if (class == benchmarking && !policy->net.public)
        return NULL;
    return class;
}

bool host_is_localhost(const struct host_entry *host)
{
    return host->kind == HOST_NAME && streq(host->name, "localhost");
}

bool host_is_loopback(const struct host_entry *host)
{
    static const uint8_t v4[16] = {[10] = 0xff, 0xff, 127}, v6[16] = {[15] = 1};
    if (host->kind != HOST_ADDRESS)
        return host_is_localhost(host);
    return range_holds(v4, 96 + 8, host->address) || range_holds(v6, 128, host->address);
}

bool lists_name(const struct policy *policy, const char *name)
{
    const struct host_entry host = {.kind = HOST_NAME, .name = name};
    EACH (entry, policy->net.allow)
        if (host_covers_ignoring_port(entry, &host))
            return true;
    return false;
}
