// libedit, with our own reading of keys. Its signal handling stays off, since it passes a signal on to the
// whole process group.
#include "cli/commands/chat/editor.h"

#include "base/size.h"
#include "cli/terminal/terminal.h"

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

enum { HISTORY_ENTRIES = 1000, TICK_MS = 100 };

struct line_editor {
    EditLine *line;
    History *history;
    FILE *terminal;
    const char *prompt;
    char keys[4096]; // read, and used up to `next_key`
    size_t n_keys, next_key;
    bool is_typed_ahead; // keys were waiting before the prompt, so several lines are no sign of a paste
    bool has_more;
    bool has_mode;
    struct termios mode; // as libedit set it
    struct winsize size;
};

static line_editor *editor_of(EditLine *line) {
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line) { return editor_of(line)->prompt; }

static void mark_pastes(const line_editor *e, bool on) {
    if (takes_escapes(e->terminal)) fputs(on ? "\033[?2004h" : "\033[?2004l", e->terminal);
    fflush(e->terminal);
}

// Follows a change of the window's size, and takes the terminal back from the shell after Ctrl+Z and `fg`.
static void watch_terminal(line_editor *e) {
    struct termios mode;
    struct winsize size;
    if (tcgetattr(STDIN_FILENO, &mode) != 0 || ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0) return;
    if (size.ws_col != e->size.ws_col || size.ws_row != e->size.ws_row) el_resize(e->line);
    e->size = size;
    if (!e->has_mode) e->mode = mode;
    e->has_mode = true;
    if (mode.c_lflag == e->mode.c_lflag || tcsetattr(STDIN_FILENO, TCSADRAIN, &e->mode) != 0) return;
    mark_pastes(e, true);
    el_set(e->line, EL_REFRESH);
}

static bool has_keys(const line_editor *e, int wait_ms) {
    return e->next_key < e->n_keys || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait_ms) > 0;
}

// Any thread may get a signal, so the wait looks up now and then.
static bool await_keys(line_editor *e) {
    while (e->next_key == e->n_keys) {
        if (is_interrupted()) return false;
        watch_terminal(e);
        if (!has_keys(e, TICK_MS)) continue;
        const ssize_t n = read(STDIN_FILENO, e->keys, sizeof e->keys);
        if (n < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (n <= 0) return false;
        e->n_keys = (size_t)n;
        e->next_key = 0;
    }
    return true;
}

// Any line end is one newline. libedit's mode swaps \r and \n, so a pair comes in either order.
static void end_line(line_editor *e, wchar_t *key) {
    if (e->next_key < e->n_keys && e->keys[e->next_key] == (*key == L'\n' ? '\r' : '\n')) e->next_key++;
    *key = L'\n';
    e->has_more = !e->is_typed_ahead && has_keys(e, 0);
}

static int read_key(EditLine *line, wchar_t *key) {
    line_editor *e = editor_of(line);
    mbstate_t state = {0};
    size_t result;
    do {
        if (!await_keys(e)) return 0;
        result = mbrtowc(key, &e->keys[e->next_key++], 1, &state);
    } while (result == (size_t)-2);
    if (result == (size_t)-1) *key = 0xFFFD;
    if (*key == L'\n' || *key == L'\r') end_line(e, key);
    return 1;
}

static void insert(EditLine *line, wchar_t key) { el_winsertstr(line, (wchar_t[]){key, L'\0'}); }

static unsigned char insert_newline(EditLine *line, wint_t key) {
    (void)key;
    insert(line, L'\n');
    return CC_REFRESH;
}

// Takes the keys up to the terminal's mark for the end of a paste as text.
static unsigned char insert_paste(EditLine *line, wint_t last_key) {
    static const wchar_t END[] = L"\033[201~";
    (void)last_key;
    for (size_t n_matched = 0; END[n_matched];) {
        wchar_t key;
        if (read_key(line, &key) != 1) return CC_EOF;
        if (key != END[n_matched]) {
            for (size_t i = 0; i < n_matched; i++) insert(line, END[i]);
            n_matched = 0;
        }
        if (key == END[n_matched])
            n_matched++;
        else
            insert(line, key);
    }
    return CC_REFRESH;
}

// In the C locale, which containers often have, libedit would drop all that is not ASCII.
static void use_utf8(void) {
    static const char *const locales[] = {"", "C.UTF-8", "en_US.UTF-8"};
    for (size_t i = 0; i < WF_COUNT(locales); i++)
        if (setlocale(LC_CTYPE, locales[i]) && strcmp(nl_langinfo(CODESET), "UTF-8") == 0) return;
}

// ~/.editrc may choose vi's keys, which resets all bindings, so those that a chat depends on come after it.
static void bind_keys(EditLine *line) {
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(line, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
    el_source(line, NULL);
    el_wset(line, EL_ADDFN, L"weft-paste", L"Insert a paste", insert_paste);
    el_wset(line, EL_ADDFN, L"weft-newline", L"Insert a newline", insert_newline);
    el_set(line, EL_BIND, "\033[200~", "weft-paste", NULL);
    el_set(line, EL_BIND, "\033\n", "weft-newline", NULL);
    el_set(line, EL_BIND, "^I", "ed-insert", NULL);
}

line_editor *editor_new(FILE *terminal) {
    line_editor *e = calloc(1, sizeof *e);
    if (!e) return NULL;
    use_utf8();
    e->terminal = terminal;
    e->line = el_init("weft", stdin, terminal, stderr);
    e->history = history_init();
    if (!e->line || !e->history) {
        editor_free(e);
        return NULL;
    }
    HistEvent event;
    history(e->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(e->history, &event, H_SETUNIQUE, 1);
    el_set(e->line, EL_CLIENTDATA, e);
    el_set(e->line, EL_HIST, history, e->history);
    el_set(e->line, EL_PROMPT, give_prompt);
    el_set(e->line, EL_GETCFN, read_key);
    bind_keys(e->line);
    return e;
}

void editor_free(line_editor *e) {
    if (!e) return;
    if (e->line) el_end(e->line);
    if (e->history) history_end(e->history);
    free(e);
}

const char *editor_read(line_editor *e, const char *prompt, bool *has_more) {
    e->prompt = prompt;
    e->is_typed_ahead = !e->has_more && has_keys(e, 0);
    e->has_more = e->has_mode = false;
    defer_interrupts();
    el_set(e->line, EL_PREP_TERM, 1); // or the terminal itself would take the first keys after the prompt
    mark_pastes(e, true);
    int n_bytes;
    const char *entry = el_gets(e->line, &n_bytes);
    mark_pastes(e, false);
    if (is_interrupted()) entry = NULL;
    forget_ctrl_c();
    deliver_interrupts();
    *has_more = e->has_more;
    return entry;
}

void editor_remember(line_editor *e, const char *entry) {
    HistEvent event;
    history(e->history, &event, H_ENTER, entry);
    e->has_more = false;
}
