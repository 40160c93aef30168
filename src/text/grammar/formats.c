// JSON Schema's formats, as patterns.
#include "text/grammar/regex.h"

#include <string.h>

#define HEX "[0-9a-fA-F]"

#define BY_FOUR "(0[48]|[2468][048]|[13579][26])"
#define LEAP_DAY "(\\d\\d" BY_FOUR "|" BY_FOUR "00)-02-29"
#define OTHER_DAY "\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(?!0000)(" LEAP_DAY "|" OTHER_DAY ")"
#define HOUR_MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME HOUR_MINUTE ":[0-5]\\d(\\.\\d+)?"
#define OFFSET "(Z|[+-]" HOUR_MINUTE ")"
#define DURATION "P(\\d+W|(?!$)(\\d+Y)?(\\d+M)?(\\d+D)?(T(?!$)(\\d+H)?(\\d+M)?(\\d+S)?)?)"

#define OCTET "(25[0-5]|(2[0-4]|1\\d|[1-9])?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define H16 HEX "{1,4}"
#define LAST_32 "(" H16 ":" H16 "|" IPV4 ")"
#define UP_TO(n_more) "(" H16 "(:" H16 "){0," #n_more "})?::"
#define GROUPS(n) "(" H16 ":){" #n "}"
#define IPV6                                                                                                 \
    "((" GROUPS(6) "|::" GROUPS(5) "|" UP_TO(0) GROUPS(4) "|" UP_TO(1) GROUPS(3) "|" UP_TO(2)                \
        GROUPS(2) "|" UP_TO(3) GROUPS(1) "|" UP_TO(4) ")" LAST_32 "|" UP_TO(5) H16 "|" UP_TO(6) ")"

#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define SHORT_LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
#define ATOM "[\\w!#$%&'*+/=?^`{|}~-]+"
#define EMAIL ATOM "(\\." ATOM ")*@" LABEL "(\\." LABEL ")+"

#define URI_CHAR(more) "([\\w.~!$&'()*+,;=" more "-]|%" HEX HEX ")"
#define AUTHORITY "//(" URI_CHAR(":") "*@)?" URI_CHAR("") "*(:\\d*)?(/" URI_CHAR(":@/") "*)?"
#define PATH "(?!//)" URI_CHAR(":@/") "*"
#define AFTER_SCHEME "(" AUTHORITY "|" PATH ")(\\?" URI_CHAR(":@/?") "*)?(#" URI_CHAR(":@/?") "*)?"
#define SCHEME "[a-zA-Z][a-zA-Z0-9+.-]*:"

#define UUID(version, variant) HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"
#define UUID_VERSION(n)                                                                                      \
    { "uuid" #n, "^" UUID(#n, "[89abAB]") "$" }
#define BASE64(c, padding) "(" c "{4})*(" c "{2}(==)" padding "|" c "{3}=" padding ")?"

static const struct {
    const char *name, *pattern;
} FORMATS[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME OFFSET "$"},
    {"date-time", "^" DATE "T" TIME OFFSET "$"},
    {"duration", "^" DURATION "$"},
    {"email", "^" EMAIL "$"},
    {"hostname", "^" SHORT_LABEL "(\\." SHORT_LABEL ")*$"},
    {"ipv4", "^" IPV4 "$"},
    {"ipv6", "^" IPV6 "$"},
    {"ipvanyaddress", "^(" IPV4 "|" IPV6 ")$"},
    {"uri", "^" SCHEME AFTER_SCHEME "$"},
    {"uri-reference", "^(" SCHEME "|(?![^/?#]*:))" AFTER_SCHEME "$"},
    {"uuid", "^" UUID(HEX, HEX) "$"},
    UUID_VERSION(1),
    UUID_VERSION(3),
    UUID_VERSION(4),
    UUID_VERSION(5),
    UUID_VERSION(6),
    UUID_VERSION(7),
    UUID_VERSION(8),
    {"json-pointer", "^(/([^~]|~[01])*)?$"},
    {"base64", "^" BASE64("[a-zA-Z0-9+/]", "") "$"},
    {"base64url", "^" BASE64("[\\w-]", "?") "$"},
    // These say what a string is for, and not what it may hold.
    {"binary", ""},
    {"password", ""},
    {"path", ""},
    {"file-path", ""},
    {"directory-path", ""},
};

const char *wf_format_pattern(const char *format, bool is_lax) {
    if (is_lax && strcmp(format, "time") == 0) return "^" TIME OFFSET "?$";
    for (size_t i = 0; i < WF_COUNT(FORMATS); i++)
        if (strcmp(format, FORMATS[i].name) == 0) return FORMATS[i].pattern;
    return NULL;
}
