/* Names come from anywhere, and must stay text wherever they go. Callers free the results. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Spells each byte that is not UTF-8 as \xNN, so that different names stay different. */
char *text_valid(const char *bytes);

/* As text_valid(), and for control characters too: the result is one harmless line. */
char *text_printable(const char *bytes);

/* Quotes a word for the shell, if it needs that. */
char *text_shell_word(const char *word);

/* The words of a list that ends in NULL, as a shell would take them. */
char *text_shell_words(char *const *words);

/* Whether any glob of the list, which may be NULL, matches. */
bool text_matches(char *const *globs, const char *text);
