/* Where a function's code hands control to other functions. */
#pragma once

#include "image/image.h"
#include "image/span.h"

enum transfer_kind {
    TRANSFER_CALL,
    TRANSFER_JUMP, /* out of the function: a tail call, or running on into the next one */
    TRANSFER_RETURN,
};

/* With neither `function` nor `symbol`, a call or jump goes through a pointer, and may lead anywhere. */
struct transfer {
    enum transfer_kind kind;
    uint8_t length;
    elf_addr at;
    const struct image_function *function; /* of this image, at its entry */
    const char *symbol;                    /* through the PLT or the GOT, to whichever module defines it */
    elf_addr slot; /* of a blind one through a register: the word last seen loaded into that, or 0 */
    elf_addr held; /* or else the address that it was last given, as when a linker does away with the word */
};

typedef VEC(struct transfer) transfer_vec;

/* Reads one image, and keeps what it has found. */
struct transfers;

/* Never fails, and reads nothing yet. The image must outlive it. */
struct transfers *transfers_open(struct image *image);
void transfers_close(struct transfers *transfers);

/* By address. Valid until it is closed. A jump into the middle of another function is left out.
 */
const transfer_vec *transfers_of(struct transfers *transfers, const struct image_function *function);
/* Adds the function's code: the part at its entry, then its cold parts. */
void transfers_spans(struct transfers *transfers, const struct image_function *function, span_vec *spans);
/* Whether it is a direct jump to a function from which jumps may lead back to `function`. */
bool transfers_is_in_cycle(struct transfers *transfers, const struct image_function *function,
                           const struct transfer *jump);
typedef VEC(const struct image_function *) image_function_vec;
/* Adds the other functions of the image that jump straight to its entry. The first call scans the whole
 * image. */
void transfers_find_jumpers(struct transfers *transfers, const struct image_function *function,
                            image_function_vec *jumpers);
/* False only if nothing can have the function's address. The first call scans the whole image. */
bool transfers_may_point_to(struct transfers *transfers, const struct image_function *function);

/* The same transfer, aimed by its `slot` if that is of the GOT, or by `held`. Likely, but not certain. */
struct transfer transfers_guess(struct transfers *transfers, const struct transfer *transfer);

static inline bool transfer_is_blind(const struct transfer *transfer)
{
    return transfer->kind != TRANSFER_RETURN && !transfer->function && !transfer->symbol;
}

/* Whether it is known to lead to this function of some image, or has one of its names. */
bool transfer_leads_to(const struct transfer *transfer, struct image *image,
                       const struct image_function *function);
