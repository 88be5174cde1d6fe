#include "policy/host.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>

#define refuse(cx, ...) fail(cx, "bad-host", __VA_ARGS__)

enum { MAX_NAME = 253, MAX_LABEL = 63, V6_BITS = 128, V4_BITS = 32 };

static const uint8_t v4_mapped[12] = {[10] = 0xff, [11] = 0xff};

/* The pieces of HOST[/PREFIX][:PORT], in lower case. */
struct pieces {
    char *host, *prefix, *port;
    bool v6;
};

/* Ends `text` at the first `mark` and returns what followed, or NULL. */
static char *cut(char *text, char mark)
{
    char *at = strchr(text, mark);
    if (at)
        *at++ = '\0';
    return at;
}

static bool check_bytes(struct ctx *cx, const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            return refuse(cx, "a host must be ASCII; use its punycode form (xn--...)");
        if (!isgraph((unsigned char)*at))
            return refuse(cx, "a host cannot hold a space or a control byte; remove it");
    }
    if (strchr(text, '@'))
        return refuse(cx, "a host has no user info; write only HOST or HOST:PORT");
    const char *url = strstr(text, "://");
    if (url)
        return refuse(cx, "a URL is not a host; write only \"%.300s\"",
                      substring(cx, url + 3, strcspn(url + 3, "/?#")));
    if (strchr(text, '%'))
        return refuse(cx, "a host cannot have a zone id or a %% escape; remove it");
    return true;
}

static bool split(struct ctx *cx, const char *text, struct pieces *pieces)
{
    if (!check_bytes(cx, text))
        return false;
    char *host = substring(cx, text, strlen(text));
    for (char *at = host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *pieces = (struct pieces){.prefix = cut(host, '/')};
    char *port = NULL;
    if (*host == '[') {
        char *rest = cut(++host, ']');
        if (!rest || (*rest && *rest != ':'))
            return refuse(cx, "brackets go around an IPv6 address, as in [2001:db8::1]:443 or "
                              "[2001:db8::]/32");
        pieces->v6 = true;
        port = cut(rest, ':');
    } else {
        pieces->v6 = strchr(host, ':') != strrchr(host, ':');
        port = pieces->v6 ? NULL : cut(host, ':');
    }
    if (port && pieces->prefix)
        return refuse(cx, "nothing may follow the port; write HOST:PORT or ADDRESS/BITS:PORT");
    pieces->host = host;
    pieces->port = pieces->prefix ? cut(pieces->prefix, ':') : port;
    return true;
}

/* Resolvers and URL parsers read a name with such a last label as an address. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.'), *label = dot ? dot + 1 : name;
    const char *hex = after(label, "0x");
    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static bool check_name(struct ctx *cx, const char *name)
{
    if (strchr(name, '*'))
        return refuse(cx, "a star can only come first, as in \"*.example.com\"; to allow every "
                          "host, set \"net\" to \"all\"");
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
        return refuse(cx, "write one host, with only letters, digits, \"-\", \"_\" and dots");
    if (strlen(name) > MAX_NAME)
        return refuse(cx, "a host name has at most %d bytes", MAX_NAME);
    for (const char *label = name;; label++) {
        size_t length = strcspn(label, ".");
        if (!length || length > MAX_LABEL)
            return refuse(cx,
                          "each label of a host name needs 1 to %d bytes, as in \"example.com\" "
                          "or \"*.example.com\"",
                          MAX_LABEL);
        label += length;
        if (!*label)
            return true;
    }
}

static bool read_host(struct ctx *cx, const struct pieces *pieces, struct host_entry *entry)
{
    char *host = pieces->host;
    *entry = (struct host_entry){.kind = HOST_ADDRESS, .prefix = V6_BITS};
    if (pieces->v6)
        return inet_pton(AF_INET6, host, entry->address) == 1 ||
               refuse(cx, "not an IPv6 address; write one as in [2001:db8::1]:443");
    size_t length = strlen(host);
    if (length && host[length - 1] == '.')
        host[length - 1] = '\0';
    const char *domain = after(host, "*."), *name = domain ? domain : host;
    if (!check_name(cx, name))
        return false;
    if (ends_in_number(name)) {
        struct in_addr v4;
        if (!inet_aton(host, &v4))
            return refuse(cx, "it ends in a number but is not an IPv4 address; write one as in "
                              "192.0.2.1, or a range as in 192.0.2.0/24");
        memcpy(entry->address, v4_mapped, sizeof v4_mapped);
        memcpy(entry->address + sizeof v4_mapped, &v4, sizeof v4);
        return true;
    }
    if (domain && !strchr(domain, '.'))
        return refuse(cx, "this covers a whole top-level domain; name a domain in it, as in "
                          "\"*.example.com\"");
    *entry = (struct host_entry){.kind = domain ? HOST_DOMAIN : HOST_NAME, .name = name};
    return true;
}

static const char *spell_host(struct ctx *cx, const struct host_entry *entry)
{
    if (entry->kind != HOST_ADDRESS)
        return format(cx, "%s%s", entry->kind == HOST_DOMAIN ? "*." : "", entry->name);
    bool v4 = memcmp(entry->address, v4_mapped, sizeof v4_mapped) == 0;
    char digits[INET6_ADDRSTRLEN];
    inet_ntop(v4 ? AF_INET : AF_INET6, entry->address + (v4 ? sizeof v4_mapped : 0), digits,
              sizeof digits);
    const char *address = format(cx, v4 ? "%s" : "[%s]", digits);
    if (entry->prefix == V6_BITS)
        return address;
    return format(cx, "%s/%u", address, entry->prefix - (v4 ? V6_BITS - V4_BITS : 0));
}

static void clear_bits_after(unsigned prefix, uint8_t address[16])
{
    for (unsigned bit = prefix; bit < V6_BITS; bit++)
        address[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
}

static bool read_prefix(struct ctx *cx, const struct pieces *pieces, struct host_entry *entry)
{
    long long bits, most = pieces->v6 ? V6_BITS : V4_BITS;
    if (entry->kind != HOST_ADDRESS)
        return refuse(cx, "a host has no path; write only \"%s\"", spell_host(cx, entry));
    if (!parse_number(pieces->prefix, 0, most, &bits))
        return refuse(cx, "the length after \"/\" must be a number from 0 to %lld", most);
    entry->prefix = (unsigned)(V6_BITS - most + bits);
    struct host_entry range = *entry;
    clear_bits_after(range.prefix, range.address);
    return memcmp(range.address, entry->address, sizeof range.address) == 0 ||
           refuse(cx, "the range has host bits set; write \"%s\", or the address alone",
                  spell_host(cx, &range));
}

struct host_entry host_on_port(struct ctx *cx, struct host_entry host, uint16_t port)
{
    host.port = port;
    host.text = spell_host(cx, &host);
    if (port)
        host.text = format(cx, "%s:%u", host.text, port);
    return host;
}

bool host_entry_parse(struct ctx *cx, const char *text, struct host_entry *entry)
{
    struct pieces pieces;
    long long port = 0;
    if (!split(cx, text, &pieces) || !read_host(cx, &pieces, entry) ||
        (pieces.prefix && !read_prefix(cx, &pieces, entry)))
        return false;
    if (pieces.port && !parse_number(pieces.port, 1, UINT16_MAX, &port))
        return refuse(cx, "the port must be a number from 1 to 65535; leave it out for any port");
    *entry = host_on_port(cx, *entry, (uint16_t)port);
    return true;
}

bool host_parse(struct ctx *cx, const char *text, struct host_entry *host)
{
    if (strpbrk(text, "*/"))
        return refuse(cx, "a destination is HOST or HOST:PORT, with no \"*\" or \"/\"");
    return host_entry_parse(cx, text, host);
}

bool range_holds(const uint8_t range[16], unsigned prefix, const uint8_t address[16])
{
    unsigned whole = prefix / 8, rest = prefix % 8;
    return memcmp(range, address, whole) == 0 &&
           (!rest || (range[whole] ^ address[whole]) >> (8 - rest) == 0);
}

bool host_covers_ignoring_port(const struct host_entry *wide, const struct host_entry *narrow)
{
    if (wide->kind == HOST_ADDRESS || narrow->kind == HOST_ADDRESS)
        return wide->kind == narrow->kind && wide->prefix <= narrow->prefix &&
               range_holds(wide->address, wide->prefix, narrow->address);
    if (wide->kind == HOST_DOMAIN)
        for (const char *dot = strchr(narrow->name, '.'); dot; dot = strchr(dot + 1, '.'))
            if (streq(dot + 1, wide->name))
                return true;
    return wide->kind == narrow->kind && streq(wide->name, narrow->name);
}

bool host_entry_covers(const struct host_entry *wide, const struct host_entry *narrow)
{
    return (!wide->port || wide->port == narrow->port) && host_covers_ignoring_port(wide, narrow);
}
