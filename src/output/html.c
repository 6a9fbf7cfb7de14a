#include "output/html.h"

#include "base/error.h"
#include "base/text.h"

void html_put_text(FILE *file, const char *text)
{
    char buffer[TEXT_SIZE];

    for (const char *at = text_printable(text, buffer, sizeof buffer); *at; at++) {
        if (strchr("&<>\"'", *at))
            fprintf(file, "&#%d;", *at);
        else
            putc_unlocked(*at, file);
    }
}

void html_begin(FILE *file, const char *title, const char *style)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
          file);
    html_put_text(file, title);
    fprintf(file, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", style);
}

int html_put_data(FILE *file, const char *id, json_object *data)
{
    const char *text = data ? json_object_to_json_string_ext(data, JSON_C_TO_STRING_PLAIN) : NULL;

    if (!text)
        return fail_memory();
    fprintf(file, "<script type=\"application/json\" id=\"%s\">", id);
    /* Without a '<', no name can end the element or open a comment in it. */
    for (; *text; text++) {
        if (*text == '<')
            fputs_unlocked("\\u003c", file);
        else
            putc_unlocked(*text, file);
    }
    fputs("</script>\n", file);
    return 0;
}

void html_end(FILE *file, const char *script)
{
    if (script)
        fprintf(file, "<script>\n%s</script>\n", script);
    fputs("</body>\n</html>\n", file);
}
