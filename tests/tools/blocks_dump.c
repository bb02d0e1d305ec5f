/* Prints each function's transfers and blocks, as tab-separated lines for tests/e2e/test_blocks.py.
 *
 *   blocks_dump FILE
 */
#include "image/blocks.h"

#include <fcntl.h>
#include <inttypes.h>

static void print_transfer(const struct transfer *transfer)
{
    static const char *const kinds[] = {
        [TRANSFER_CALL] = "call", [TRANSFER_JUMP] = "jump", [TRANSFER_RETURN] = "return"};
    printf("%s\t%" PRIx64 "\t%" PRIx64 "\t%s\n", transfer->length ? kinds[transfer->kind] : "fall",
           transfer->at.value, transfer->function ? transfer->function->address.value : 0,
           transfer->symbol ? transfer->symbol : "");
}

static void print_block(const struct blocks *blocks, const struct block *block)
{
    printf("block\t%" PRIx64 "\t%" PRIx64 "\t%d\t", block->start.value, block->start.value + block->size,
           block->is_landing_pad);
    for (uint32_t i = 0; i < block->successor_count; i++)
        printf("%" PRIx64 " ",
               blocks->all.items[blocks->successors.items[block->first_successor + i]].start.value);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    AUTO_CLOSE int fd = open(argv[1], O_RDONLY);
    AUTO_IMAGE struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(fd, argv[1], NULL, &image);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    struct transfers *transfers = transfers_open(image);
    struct block_reader *reader = block_reader_open(image, transfers);
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (const struct image_function *function = functions; function != functions + count; function++) {
        AUTO_BLOCKS struct blocks blocks = blocks_read(reader, function);
        printf("function\t%" PRIx64 "\t%d\t%s\n", function->address.value, blocks.is_doubtful,
               function->symbol ? function->symbol : "");
        VEC_EACH (transfer, transfers_of(transfers, function))
            print_transfer(transfer);
        VEC_EACH (block, &blocks.all)
            print_block(&blocks, block);
    }
    block_reader_close(reader);
    transfers_close(transfers);
    return 0;
}
