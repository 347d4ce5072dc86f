#include "token.h"

#include <string.h>

#include <rte_common.h>

#include "config/text.h"

int
token_read(struct token *token, const char *path, struct fault *fault)
{
	const char *wrong = NULL;
	struct mistake mistake;
	char *text;

	token->text = NULL;
	if (path == NULL)
		return 0;
	text = wf_text_read(path, "token file", token->room, sizeof(token->room), &mistake);
	if (text == NULL)
		return fault_from_mistake(fault, &mistake);
	text = wf_text_trim(text);
	if (*text == '\0')
		wrong = "is empty: put a token in it, such as `openssl rand -hex 16` prints";
	else if (strpbrk(text, "\r\n") != NULL)
		wrong = "has several lines: leave the token alone in it";
	else if (strlen(text) > TOKEN_MAX)
		wrong = "is too long: a token has at most " RTE_STR(TOKEN_MAX) " bytes";
	if (wrong != NULL)
		return fault_set(fault, EXIT_USAGE, "the token file '%s' %s", path, wrong);
	token->text = text;
	return 0;
}

void
token_wipe(struct token *token)
{
	explicit_bzero(token, sizeof(*token));
}
