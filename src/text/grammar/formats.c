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
#define OFFSET "([Zz]|[+-]" HOUR_MINUTE ")"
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
#define HOSTNAME SHORT_LABEL "(\\." SHORT_LABEL ")*"
#define ATOM "[\\w!#$%&'*+/=?^`{|}~-]+"
#define EMAIL ATOM "(\\." ATOM ")*@" LABEL "(\\." LABEL ")+"

// `wide` has the characters past ASCII, for an IRI.
#define URI_CHAR(more) "([\\w.~!$&'()*+,;=" more "-]|%" HEX HEX ")"
#define HOST(wide) "(" URI_CHAR(wide) "*|\\[" IPV6 "\\])"
#define AUTHORITY(wide) "//(" URI_CHAR(":" wide) "*@)?" HOST(wide) "(:\\d*)?(/" URI_CHAR(":@/" wide) "*)?"
#define PATH(wide) "(?!//)" URI_CHAR(":@/" wide) "*"
#define AFTER_SCHEME(wide)                                                                                   \
    "(" AUTHORITY(wide) "|" PATH(wide) ")(\\?" URI_CHAR(":@/?" wide) "*)?(#" URI_CHAR(":@/?" wide) "*)?"
#define WIDE "\\xa0-\\ud7ff\\uf900-\\ufdcf\\ufdf0-\\uffef\\u{10000}-\\u{1fffd}\\u{20000}-\\u{2fffd}"
#define SCHEME "[a-zA-Z][a-zA-Z0-9+.-]*:"

#define VARIABLE "(\\w|%" HEX HEX ")(\\.?(\\w|%" HEX HEX "))*(:[1-9]\\d{0,3}|\\*)?"
#define URI_TEMPLATE                                                                                         \
    "([!#$&(-;=?-[\\]_a-z~" WIDE "]|%" HEX HEX "|\\{[+#./;?&]?" VARIABLE "(," VARIABLE ")*\\})*"
#define POINTER "(/([^~]|~[01])*)?"

// A regular expression whose groups nest two deep at most, and whose ranges are of letters or of digits.
#define RE_ESCAPE "\\\\[dDsSwWfnrtv$(-+./?[-^{-}-]"
#define RE_RANGE "a-[a-z]|[a-z]-z|A-[A-Z]|[A-Z]-Z|[01]-[1-9]|\\d-9"
#define RE_CLASS "\\[(?!\\^?\\])\\^?-?([^-[\\]\\\\]|" RE_ESCAPE "|" RE_RANGE ")*-?\\]"
#define RE_REPEAT                                                                                            \
    "([*+?]|\\{(\\d{1,3},?|[01],[1-9]\\d{0,2}|\\d,([1-9]\\d{1,2}|9)|2,[2-8]|3,[3-8]|4,[4-8])\\})\\??"
#define RE_ITEMS(group) "([|^$]|\\\\[bB]|([^$(-+?[-^{-}]|" RE_ESCAPE "|" RE_CLASS group ")(" RE_REPEAT ")?)*"
#define RE_GROUP(inner) "|\\((\\?:)?" inner "\\)"
#define REGEX RE_ITEMS(RE_GROUP(RE_ITEMS(RE_GROUP(RE_ITEMS("")))))

#define UUID(version, variant) HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"
#define UUID_OUTLINE "^(urn:uuid:)?[-{}0-9a-fA-F]{32}"
#define UUID_VERSION(n)                                                                                      \
    { "uuid" #n, "^" UUID(#n, "[89abAB]") "$", UUID_OUTLINE }
#define BASE64(c, padding) "(" c "{4})*(" c "{2}(==)" padding "|" c "{3}=" padding ")?"

typedef struct {
    const char *name, *pattern, *outline;
} format;

static const format FORMATS[] = {
    {"date", "^" DATE "$", "^\\d{4}-\\d\\d-\\d\\d$"},
    {"time", "^" TIME OFFSET "$", "^\\d\\d:\\d\\d"},
    {"date-time", "^" DATE "[Tt]" TIME OFFSET "$", "^\\d{4}-\\d\\d-\\d\\d."},
    {"duration", "^" DURATION "$", "^[+-]?P"},
    {"email", "^" EMAIL "$", "@"},
    {"idn-email", "^" EMAIL "$", "@"},
    {"hostname", "^" HOSTNAME "$", "^[\\w.-]+$"},
    {"idn-hostname", "^" HOSTNAME "$", "^[^ /:@]+$"},
    {"ipv4", "^" IPV4 "$", "^\\d+(\\.\\d+){3}$"},
    {"ipv6", "^" IPV6 "$", "^[0-9a-fA-F]*:[0-9a-fA-F]*:"},
    {"ipvanyaddress", "^(" IPV4 "|" IPV6 ")$", "^[0-9a-fA-F]*[.:]"},
    {"uri", "^" SCHEME AFTER_SCHEME("") "$", "^" SCHEME},
    {"iri", "^" SCHEME AFTER_SCHEME(WIDE) "$", "^" SCHEME},
    {"uri-reference", "^(" SCHEME "|(?![^/?#]*:))" AFTER_SCHEME("") "$", "^[^ ]*$"},
    {"iri-reference", "^(" SCHEME "|(?![^/?#]*:))" AFTER_SCHEME(WIDE) "$", "^[^ ]*$"},
    {"uri-template", "^" URI_TEMPLATE "$", ""},
    {"uuid", "^" UUID(HEX, HEX) "$", UUID_OUTLINE},
    UUID_VERSION(1),
    UUID_VERSION(3),
    UUID_VERSION(4),
    UUID_VERSION(5),
    UUID_VERSION(6),
    UUID_VERSION(7),
    UUID_VERSION(8),
    {"json-pointer", "^" POINTER "$", "^" POINTER "$"},
    {"relative-json-pointer", "^(0|[1-9]\\d*)(#|" POINTER ")$", "^\\d"},
    {"regex", "^" REGEX "$", ""},
    {"base64", "^" BASE64("[a-zA-Z0-9+/]", "") "$", "^[\\w\\s+/=]*$"},
    {"base64url", "^" BASE64("[\\w-]", "?") "$", "^[\\w\\s=-]*$"},
};

static format format_named(const char *name) {
    for (size_t i = 0; i < WF_COUNT(FORMATS); i++)
        if (strcmp(name, FORMATS[i].name) == 0) return FORMATS[i];
    return (format){0};
}

const char *wf_format_pattern(const char *name, bool is_lax) {
    return is_lax && strcmp(name, "time") == 0 ? "^" TIME OFFSET "?$" : format_named(name).pattern;
}

const char *wf_format_outline(const char *name) { return format_named(name).outline; }
