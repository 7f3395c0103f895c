/* Has a Parquet footer copied with these changes:
 * - columns get their shown names and lose their ids, and constant columns are added;
 * - a float column that may hold a NaN loses its statistics, which leave NaNs out. */
#include "datafile/parquet_edit.h"
#include "gateway/derive/parquet_constant.h"

static status put_element(void *context, size_t index, error *err) {
    footer_edit *edit = context;
    return constant_put_element(edit, &edit->constants.items[index], err);
}

static status put_chunk(void *context, size_t index, int64_t rows, error *err) {
    footer_edit *edit = context;
    return constant_put_chunk(edit, &edit->constants.items[index], rows, err);
}

status parquet_footer_edit(footer_edit *edit, slice tail, error *err) {
    parquet_edit copy;
    TRY(parquet_edit_open(edit->work, tail, &copy, err));
    for (size_t i = 0; i < copy.elements.count; i++) {
        const parquet_element *element = &copy.elements.items[i];
        stored_column *column = VECTOR_PUSH(edit->work, &edit->columns);
        TRY_ALLOC(column, err);
        *column = (stored_column){.name = element->name,
                                  .id = element->id,
                                  .child_count = element->child_count,
                                  .repeated = element->repeated};
    }
    TRY(columns_rename(edit, err));
    for (size_t i = 0; i < copy.elements.count; i++) {
        parquet_element *element = &copy.elements.items[i];
        bool is_real = element->physical == PHYSICAL_FLOAT || element->physical == PHYSICAL_DOUBLE;
        element->name = edit->columns.items[i].shown_name;
        element->id = ABSENT;
        /* Older readers find statistics by the path. A new one could outgrow the room. */
        element->hides_path = edit->columns.items[i].path_changed;
        element->hides_statistics = is_real && edit->file->may_hold_nan;
    }
    copy.added_count = edit->constants.count;
    copy.put_added_element = put_element;
    copy.put_added_chunk = put_chunk;
    copy.context = edit;
    return parquet_edit_write(&copy, &edit->footer, err);
}
