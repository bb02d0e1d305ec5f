/* The numbers of the fields of pprof's profile.proto. */
#pragma once

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};

/* Of a mapping, a location or a function. */
enum {
    FIELD_ID = 1
};

enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};

enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};

enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};

enum {
    MAPPING_START = 2,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINES = 10
};

enum {
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS,
    LOCATION_LINE
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};

enum {
    FUNCTION_NAME = 2,
    FUNCTION_SYMBOL,
    FUNCTION_FILE,
    FUNCTION_START_LINE
};
