/* The text of a query as people paste it. */
#pragma once

/* Turns the no-break spaces that come with text pasted from a web page into plain ones, but not within
 * quotes. */
void script_clean(char *script);
