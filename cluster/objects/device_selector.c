#include "cluster/objects/device_selector.h"

#include "base/hash.h"

#define SPACE " \t\r\n"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct token {
    const char *start;
    size_t length;
};

static bool take(const char **at, const char *text)
{
    *at += strspn(*at, SPACE);
    if (!text_starts_with(*at, text))
        return false;
    *at += strlen(text);
    return true;
}

static bool take_word(const char **at, struct token *token)
{
    *at += strspn(*at, SPACE);
    *token = (struct token){*at, strspn(*at, WORD)};
    *at += token->length;
    return token->length > 0;
}

static bool take_quoted(const char **at, struct token *token)
{
    const char *quote = take(at, "\"") ? "\"" : take(at, "'") ? "'" : NULL;
    if (!quote)
        return false;
    *token = (struct token){*at, strcspn(*at, quote)};
    *at += token->length;
    return take(at, quote);
}

static bool take_literal(const char **at, struct token *token)
{
    if (take_quoted(at, token))
        return true;
    if (!take_word(at, token))
        return false;
    bool decimal = strspn(token->start, "0123456789") == token->length &&
                   (token->length == 1 || *token->start != '0');
    return decimal || (token->length == 4 && text_starts_with(token->start, "true")) ||
           (token->length == 5 && text_starts_with(token->start, "false"));
}

static const char *copy(struct arena *arena, struct token token)
{
    return token.start ? arena_strndup(arena, token.start, token.length) : NULL;
}

static void parse_test(struct arena *arena, const char *at, const char *end,
                       struct device_selector *selector)
{
    struct token domain = {0};
    struct token attribute = {0};
    struct token value = {"true", 4};
    if (!take(&at, "device.driver")) {
        if (!take(&at, "device.attributes[") || !take_quoted(&at, &domain) || !take(&at, "]"))
            return;
        if (take(&at, ".") ? !take_word(&at, &attribute)
                           : !take(&at, "[") || !take_quoted(&at, &attribute) || !take(&at, "]"))
            return;
    }
    bool equal = !take(&at, "!=");
    if ((!equal || take(&at, "==")) && !take_literal(&at, &value))
        return;
    if (at + strspn(at, SPACE) != end)
        return;
    struct device_test test = {copy(arena, domain), copy(arena, attribute), copy(arena, value),
                               equal};
    *ARENA_PUSH(arena, selector->tests, selector->count) = test;
}

/* The next of `wanted` outside quotes and brackets, or the end of the text. */
static const char *find_outermost(const char *at, const char *wanted)
{
    char quote = 0;
    for (int depth = 0; *at; at++) {
        if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (strchr("([{", *at))
            depth++;
        else if (strchr(")]}", *at))
            depth--;
        else if (depth == 0 && text_starts_with(at, wanted))
            break;
    }
    return at;
}

void device_selector_parse(struct arena *arena, const char *expression,
                           struct device_selector *selector)
{
    /* These bind more loosely than &&, or would hide where a term ends. */
    if (*find_outermost(expression, "||") || *find_outermost(expression, "?") ||
        *find_outermost(expression, "//") || strchr(expression, '\\')) {
        selector->partial = true;
        return;
    }
    for (const char *at = expression; *at;) {
        const char *end = find_outermost(at, "&&");
        size_t before = selector->count;
        parse_test(arena, at, end, selector);
        selector->partial |= selector->count == before;
        at = *end ? end + 2 : end;
    }
}

struct device_selector device_selector_read(struct reader *reader, const cJSON *holder)
{
    struct device_selector selector = {0};
    JSON_EACH (item, read_array(reader, holder, "selectors")) {
        const char *expression = json_string_at(item, "cel.expression");
        if (expression)
            device_selector_parse(reader->arena, expression, &selector);
    }
    return selector;
}

static const char *attribute_of(const struct device_test *test, const char *driver,
                                const struct labels *attributes)
{
    size_t length = strlen(test->domain);
    bool own = text_equal(test->domain, driver);
    for (struct label label = {0}; labels_next(attributes, &label);) {
        bool qualified = strncmp(label.key, test->domain, length) == 0 && label.key[length] == '/';
        if ((qualified || own) &&
            strcmp(label.key + (qualified ? length + 1 : 0), test->attribute) == 0)
            return label.value;
    }
    return NULL;
}

bool device_selector_matches(const struct device_selector *selector, const char *driver,
                             const struct labels *attributes)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct device_test *test = &selector->tests[i];
        const char *value = test->domain ? attribute_of(test, driver, attributes) : driver;
        if (text_equal(value, test->value) != test->equal)
            return false;
    }
    return true;
}

uint64_t device_selector_hash(uint64_t hash, const struct device_selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct device_test *test = &selector->tests[i];
        hash = hash_text(hash_text(hash_text(hash, test->domain), test->attribute), test->value);
        hash = hash_number(hash, test->equal);
    }
    return hash;
}
