/* Prints what image/ makes of a file, as tab-separated lines for tests/e2e/test_image_*.py.
 *
 *   image_dump FILE [ROOT]   functions, jumps, padding and the rest; and about each hexadecimal address on
 *                            standard input, who owns it, whether control arrives there, and the length of
 *                            its instruction
 */
#include "image/flow.h"
#include "image/x86_64/length.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

static void print_function(struct image *image, const struct image_function *function)
{
    AUTO_FREE char *name = image_function_name(image, function);
    printf("function\t%" PRIx64 "\t%" PRIu32 "\t%s\t%s\t%s%s%s\t%s", function->address.value, function->size,
           name, function->symbol ? function->symbol : "", function->has_unwind ? "unwind " : "",
           function->is_go ? "go " : "", function->is_resolver ? "resolver " : "",
           function->why_untouchable ? function->why_untouchable : "");
    const char *alias;
    for (size_t i = 0; (alias = image_function_alias(image, function, i)); i++)
        printf("\t%s", alias);
    putchar('\n');
}

static void print_flow(struct image *image)
{
    const struct flow *flow = image_flow(image);
    elf_addr start, end;
    image_code_range(image, &start, &end);
    size_t count;
    const struct flow_jump *jump = flow_jumps_into(flow, start, end, &count);
    for (; count--; jump++)
        printf("jump\t%" PRIx64 "\t%" PRIx64 "\t%d\n", jump->from.value, jump->to.value, jump->from_inside);
    const struct flow_padding *padding = flow_padding_in(flow, start, end, &count);
    for (file_offset offset; count-- && image_file_offset(image, padding->start, &offset); padding++)
        printf("padding\t%" PRIx64 "\t%" PRIu32 "\t%" PRIx64 "\t%d\n", padding->start.value, padding->size,
               offset.value, padding->may_not_run);
    const struct flow_syscall *site = flow_syscalls(flow, &count);
    for (; count--; site++)
        printf("syscall\t%" PRIx64 "\t%" PRId32 "\n", site->before.value, site->number);
    printf("gs\t%d\n", flow_uses_gs(flow));
}

static void print_address(struct image *image, elf_addr address)
{
    size_t available;
    const uint8_t *code = image_bytes(image, address, &available);
    struct x86_shape shape;
    bool is_valid = x86_measure(code, available, &shape);
    bool has_target = is_valid && (shape.offset_size || shape.rip_disp_at);
    const struct image_function *owner = image_function_at(image, address);
    printf("address\t%" PRIx64 "\t%" PRIx64 "\t%s\t%d\t%d\t%" PRIx64 "\n", address.value,
           owner ? owner->address.value : 0, image_gap_name(image, address),
           flow_has_other_arrival(image_flow(image), address), is_valid ? shape.length : 0,
           has_target ? x86_target(code, &shape, address.value) : 0);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    AUTO_CLOSE int fd = open(argv[1], O_RDONLY);
    AUTO_IMAGE struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(fd, argv[1], argv[2], &image);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    image_resolve_ifuncs(image);
    size_t count;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        print_function(image, &functions[i]);
    print_flow(image);
    for (char line[32]; fgets(line, sizeof line, stdin);)
        print_address(image, ELF_ADDR(strtoull(line, NULL, 16)));
    return 0;
}
