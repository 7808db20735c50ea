// The ops of ai.onnx.ml: the encoders, linear models and trees of classical machine learning.
#include "ops/numbers.h"
#include "ops/ranked.h"

// The first of these attributes that the node has, or NULL. The names end in NULL.
static const optp_tensor *first_arg(optp_call *call, const char *const *names)
{
    for (; *names; names++)
        if (optp_has_arg(call, *names))
            return optp_arg(call, *names);
    return NULL;
}

#define FIRST_ARG(call, ...) first_arg(call, (const char *const[]){__VA_ARGS__, NULL})

static const optp_tensor *present(optp_call *call, const optp_tensor *tensor)
{
    expect(call, tensor, "an attribute is missing");
    return tensor;
}

static const optp_tensor *class_labels(optp_call *call)
{
    return present(
        call, FIRST_ARG(call, "classlabels_strings", "classlabels_int64s", "classlabels_ints"));
}

// A vector is one row of features.
static optp_dim row_count(optp_call *call)
{
    return input_rank(call, 0) == 1 ? optp_dim_of(1) : expected_dims(call, 0, 2)[0];
}

static void infer_classifier(optp_call *call)
{
    const optp_tensor *labels = class_labels(call);
    optp_set_dtype(call, 0, labels->dtype);
    optp_set_shape(call, 0, DIMS(row_count(call)));
    // A support vector machine may give a score for each pair of classes instead.
    const optp_tensor *intercepts = FIRST_ARG(call, "intercepts");
    bool one_each = !optp_has_arg(call, "kernel_type") &&
                    (!intercepts || intercepts->count == labels->count || labels->count == 2);
    optp_set_shape(call, 1,
                   DIMS(row_count(call), one_each && labels->count > 1 ? optp_dim_of(labels->count)
                                                                       : optp_dim_unknown()));
}

static void infer_regressor(optp_call *call)
{
    const char *name = optp_has_arg(call, "targets") ? "targets" : "n_targets";
    int64_t targets = optp_has_arg(call, "kernel_type") ? 1 : positive_arg(call, name);
    optp_set_shape(call, 0, DIMS(row_count(call), optp_dim_of(targets)));
}

// Result 0 has the first `kept` dims of operand 0, and then `last`.
static void set_last_dim(optp_call *call, int kept, optp_dim last)
{
    expect(call, kept > 0, "runtimes differ on the rank");
    dim_list shape = dims_of_input(call, 0);
    shape.rank = kept;
    append_dims(call, &shape, &last, 1);
    set_dims(call, 0, &shape);
}

static void infer_one_hot_encoder(optp_call *call)
{
    const optp_tensor *categories = present(call, FIRST_ARG(call, "cats_int64s", "cats_strings"));
    set_last_dim(call, input_rank(call, 0), optp_dim_of(categories->count));
}

static void infer_feature_extractor(optp_call *call)
{
    set_last_dim(call, input_rank(call, 0) - 1, optp_type_count(optp_input_type(call, 1)));
}

static void compute_feature_extractor(optp_call *call)
{
    const optp_tensor *x = optp_input(call, 0);
    numbers columns = input_numbers(call, 1);
    optp_tensor *y = optp_output(call, 0);
    int64_t width = x->dims[x->rank - 1];
    for (int64_t i = 0; y && i < y->count; i++) {
        int64_t column = index_below(call, columns.at[i % columns.count], width);
        optp_copy_elements(y, i, x, i / columns.count * width + column, 1);
    }
}

static void infer_feature_vectorizer(optp_call *call)
{
    optp_dims widths = optp_arg_dims(call, "inputdimensions");
    optp_dim total = optp_dim_of(0);
    for (int i = 0; i < widths.count; i++)
        total = optp_dim_add(total, widths.at[i]);
    optp_set_shape(call, 0, DIMS(row_count(call), total));
}

static void compute_binarizer(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    expect_no_nan(call, x);
    double threshold = optp_arg_float(call, "threshold", 0);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = x.at[i] > threshold;
    store_numbers(call, 0, x);
}

static const optp_tensor *encoder_values(optp_call *call)
{
    return FIRST_ARG(call, "values_tensor", "values_strings", "values_int64s", "values_floats");
}

// Without a list of values, strings become integers and integers strings.
static void infer_encoder(optp_call *call)
{
    optp_dtype from = optp_input_type(call, 0)->dtype;
    if (encoder_values(call))
        optp_set_dtype(call, 0, encoder_values(call)->dtype);
    else if (from != OPTP_UNDEFINED)
        optp_set_dtype(call, 0, from == OPTP_STRING ? OPTP_INT64 : OPTP_STRING);
    infer_like_input(call);
}

static void **key_slot(optp_map *map, const optp_tensor *keys, int64_t index)
{
    if (keys->dtype == OPTP_STRING) {
        optp_text text = optp_text_at(keys, index);
        return optp_map_slot(map, text.bytes, text.size);
    }
    int64_t number = optp_int_at(keys, index);
    return optp_map_slot(map, &number, sizeof number);
}

static void compute_label_encoder(optp_call *call)
{
    const optp_tensor *x = optp_input(call, 0), *values = present(call, encoder_values(call));
    const optp_tensor *keys =
        present(call, FIRST_ARG(call, "keys_tensor", "keys_strings", "keys_int64s"));
    const char *name = values->dtype == OPTP_STRING  ? "default_string"
                       : values->dtype == OPTP_INT64 ? "default_int64"
                                                     : "default_float";
    const optp_tensor *fallback = present(call, FIRST_ARG(call, "default_tensor", name));
    expect(call,
           keys->dtype == x->dtype && keys->count == values->count &&
               fallback->dtype == values->dtype && fallback->count == 1,
           "the attributes do not match");
    expect(call, x->dtype == OPTP_STRING || optp_dtype_is_integer(x->dtype), "the keys are floats");

    optp_spend(call, 32 * (double)(keys->count + x->count));
    optp_map *map = optp_map_create(optp_call_arena(call));
    int64_t *places = OPTP_TEMPORARY(call, int64_t, keys->count);
    for (int64_t i = 0; i < keys->count; i++) {
        void **slot = key_slot(map, keys, i);
        expect(call, !*slot, "runtimes differ on a repeated key");
        places[i] = i;
        *slot = &places[i];
    }
    optp_tensor *y = optp_output(call, 0);
    for (int64_t i = 0; y && i < y->count; i++) {
        const int64_t *place = *key_slot(map, x, i);
        optp_copy_elements(y, i, place ? values : fallback, place ? *place : 0, 1);
    }
}

static void infer_dict_vectorizer(optp_call *call)
{
    const optp_type *map = optp_input_type(call, 0);
    expect(call, map->item, "the map's values are not known");
    optp_set_dtype(call, 0, map->item->dtype);
    const optp_tensor *words =
        present(call, FIRST_ARG(call, "string_vocabulary", "int64_vocabulary"));
    optp_set_shape(call, 0, DIMS(optp_dim_of(1), optp_dim_of(words->count)));
}

static void infer_cast_map(optp_call *call)
{
    static const optp_dtype dtypes[] = {OPTP_FLOAT, OPTP_STRING, OPTP_INT64};
    optp_set_dtype(call, 0,
                   dtypes[CHOICE_ARG(call, "cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")]);
}

static void infer_zip_map(optp_call *call)
{
    optp_arena *arena = optp_call_arena(call);
    optp_type *map = optp_type_create(arena, class_labels(call)->dtype, OPTP_UNRANKED, NULL);
    map->kind = OPTP_TYPE_MAP;
    map->item = optp_type_create(arena, OPTP_FLOAT, OPTP_UNRANKED, NULL);
    optp_type *sequence = optp_type_create(arena, OPTP_UNDEFINED, OPTP_UNRANKED, NULL);
    sequence->kind = OPTP_TYPE_SEQUENCE;
    sequence->item = map;
    optp_set_type(call, 0, sequence);
}

OP_FAMILY(classical,
          {"ai.onnx.ml.ArrayFeatureExtractor", OPTP_EXACT, infer_feature_extractor,
           compute_feature_extractor},
          {"ai.onnx.ml.Binarizer", OPTP_EXACT, infer_like_input, compute_binarizer},
          {"ai.onnx.ml.CastMap", 0, infer_cast_map},
          {"ai.onnx.ml.CategoryMapper", 0, infer_encoder},
          {"ai.onnx.ml.DictVectorizer", 0, infer_dict_vectorizer},
          {"ai.onnx.ml.FeatureVectorizer", 0, infer_feature_vectorizer},
          {"ai.onnx.ml.Imputer", 0, infer_like_input},
          {"ai.onnx.ml.LabelEncoder", OPTP_EXACT, infer_encoder, compute_label_encoder},
          {"ai.onnx.ml.LinearClassifier", 0, infer_classifier},
          {"ai.onnx.ml.LinearRegressor", 0, infer_regressor},
          {"ai.onnx.ml.Normalizer", 0, infer_like_input},
          {"ai.onnx.ml.OneHotEncoder", 0, infer_one_hot_encoder},
          {"ai.onnx.ml.SVMClassifier", 0, infer_classifier},
          {"ai.onnx.ml.SVMRegressor", 0, infer_regressor},
          {"ai.onnx.ml.Scaler", 0, infer_like_input},
          {"ai.onnx.ml.TreeEnsemble", 0, infer_regressor},
          {"ai.onnx.ml.TreeEnsembleClassifier", 0, infer_classifier},
          {"ai.onnx.ml.TreeEnsembleRegressor", 0, infer_regressor},
          {"ai.onnx.ml.ZipMap", 0, infer_zip_map});
