#include "steps.h"

#include <string.h>

bool
step_next(const uint8_t *input, size_t size, size_t *at, struct step *step)
{
	const uint8_t *head;
	size_t length;

	if (*at + STEP_HEAD > size)
		return false;
	head = input + *at;
	*at += STEP_HEAD;
	length = (head[3] | head[4] << 8) % (STEP_BYTES_MAX + 1);
	*step = (struct step){head[0], head[1], head[2], RTE_MIN(length, size - *at), input + *at};
	*at += step->length;
	return true;
}

void
script_start(struct script *script, uint8_t settings)
{
	script->bytes[0] = settings;
	script->size = 1;
}

bool
script_add(struct script *script, struct step step)
{
	const uint8_t head[STEP_HEAD] = {step.kind, step.a, step.b, step.length, step.length >> 8};

	if (script->size + STEP_HEAD + step.length > SCRIPT_MAX)
		return false;
	memcpy(script->bytes + script->size, head, STEP_HEAD);
	if (step.length > 0)
		memcpy(script->bytes + script->size + STEP_HEAD, step.bytes, step.length);
	script->size += STEP_HEAD + step.length;
	return true;
}
