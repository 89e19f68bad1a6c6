//! The ordinary and extreme values that the sweep passes, as text.

/// The types that stand in for a parameter of any type, and that are cast to and compared with one another.
#[rustfmt::skip]
pub const TYPES: &[&str] = &[
    "bool", "int2", "int4", "int8", "float4", "float8", "numeric", "numeric(12,4)", "numeric(38,0)", "text",
    "varchar(5)", "char(4)", "bytea", "date", "time", "timestamp", "timestamptz", "interval", "uuid", "json", "jsonb",
    "int4[]", "text[]",
];

#[rustfmt::skip]
pub fn of_type(ty: &str) -> &'static [&'static str] {
    match ty {
        "bool" => &["t", "f"],
        "int2" => &["0", "1", "-1", "2", "7", "-10", "181", "32767", "-32768"],
        "int4" => &["0", "1", "1", "-1", "2", "2", "3", "-2", "7", "12", "31", "-45", "2024", "2147483647", "-2147483648"],
        "int8" => &[
            "0", "1", "-1", "2", "7", "-10", "64", "4294967296", "9007199254740993", "9223372036854775807",
            "-9223372036854775808",
        ],
        "float4" => &["0", "-0", "1", "-1", "0.1", "2.5", "-3.5", "16777216", "1e-45", "3.4e38", "inf", "-inf", "nan"],
        "float8" => &[
            "0", "-0", "1", "-1", "0.5", "0.1", "2", "2.5", "-3.5", "30", "90", "59.9999999", "1234.5678", "2147483647.5",
            "1e15", "9.223372036854775807e18", "5e-324", "1e-300", "1.7e308", "-1e300", "inf", "-inf", "nan",
        ],
        "numeric" => &[
            "0", "0.00", "1", "-1", "0.5", "2", "2.50", "-3.5", "10", "0.000123", "9999.9999", "1234567.891", "1e-20",
            "2147483647.5", "170141183460469231731687303715884105728", "-12345678901234567890.123456789012345678901",
            "inf", "-inf", "nan",
        ],
        "numeric(12,4)" => &["0", "1", "-1", "0.5", "-2.5", "0.0001", "3", "1234.5678", "99999999.9999", "-99999999.9999"],
        "numeric(38,0)" => &["0", "1", "-7", "9223372036854775808", "99999999999999999999999999999999999999"],
        "text" | "name" => &[
            "", " ", "a", "b", "A", "ab", "abcabc", "  two Words ", "é", "Crème brûlée", "数据🙂", "ßǅİ", "a,b,,c", "it's \"q\"",
            "a\\b", "a\nb\tc", "%", "null", "12", "-1.50", "t", "2024-02-29", "{1,2}", "a rather long string, of many bytes",
        ],
        "varchar(5)" => &["", "a", "a ", "é茶", "12", "abcde"],
        "char(4)" | "bpchar" => &["", "a", " a", "a  ", "A", "é茶", "12", "abcd"],
        "bytea" => &["", "a", "ab", "%", "\\x00", "\\x0001ff", "\\xc3a9", "\\x5c", "\\x80000000", "more than twelve bytes"],
        "date" => &[
            "2024-02-29", "2024-03-10", "2024-01-31", "2023-12-31", "2021-01-03", "2000-01-01", "1969-12-31", "1582-10-10",
            "0001-01-01", "0001-12-31 BC", "0044-03-15 BC", "4714-11-24 BC", "10000-01-01", "5874897-12-31", "infinity",
            "-infinity",
        ],
        "time" => &["00:00", "00:00:00.000001", "01:30", "12:00", "13:45:30.123456", "23:59:59.999999", "24:00"],
        "timestamp" | "timestamptz" => &[
            "2024-02-29 13:45:30.123456", "2024-03-09 02:30", "2024-03-10 02:30", "2024-03-10 07:00+00", "2024-11-03 01:30",
            "2024-11-03 05:30+00", "2023-12-31 23:59:59.999999", "2021-01-03", "2000-01-01", "1969-07-20 20:17:40.5",
            "1883-11-18 12:00", "0001-01-01", "0044-03-15 12:00 BC", "4714-11-25 BC", "12000-07-01 12:00", "infinity",
            "-infinity",
        ],
        "interval" => &[
            "0", "1 day", "24 hours", "-1 day", "1 mon", "30 days", "15 min", "-00:00:00.000001", "1 year 2 mons 3 days 04:05:06.789",
            "-1 mon 3 days -25:00", "1 day -1 sec", "-14 mons", "1234 years", "178956970 years", "-2147483648 days",
            "2562047788 hours", "infinity", "-infinity",
        ],
        "uuid" => &[
            "00000000-0000-0000-0000-000000000000", "c232ab00-9414-11ec-b3c8-9f6bdeced846",
            "017f22e2-79b0-7cc3-98c4-dc0c0c07398f", "919108f7-52d1-4320-9bac-f847db4148a8", "ffffffff-ffff-ffff-ffff-ffffffffffff",
        ],
        "json" | "jsonb" => &[
            "null", "true", "1", "-2.50", "1e3", "\"a\"", "\"2024-02-29\"", "\"\\u00e9\\n\"", "[]", "{}", "[1, 2, 3]",
            " [\"a\", null, [1, {\"b\": null}]] ", "{\"a\": 1}", "{\"b\":1,\"a\":2,\"b\":3}",
            "{\"a\": {\"b\": [1, 2.0]}, \"ab\": null, \"\": \"é\"}", "[{\"a\": 1}, {\"a\": 5, \"b\": \"x\"}]",
        ],
        "int4[]" => &["{}", "{1}", "{2}", "{3,1,2}", "{1,NULL,1}", "{NULL}", "{{1,2},{3,NULL}}", "{{1},{2}}"],
        "float8[]" => &["{}", "{0.5}", "{0,1,NULL}", "{2}", "{nan,-0}", "{{0.1},{0.9}}"],
        "text[]" => &[
            "{}", "{a}", "{0}", "{-1}", "{a,b}", "{a,b,1}", "{2,1,b}", "{a,NULL}", "{\"\",\"NULL\",\"é \\\"\"}", "{{a,1},{b,2}}",
        ],
        "numeric[]" => &["{}", "{1.0,1.00}", "{2.50,NULL,nan}", "{-1,0.5,10}"],
        "date[]" => &["{}", "{2000-01-01,2024-02-29}", "{infinity,NULL}"],
        "jsonpath" => PATHS,
        _ => &[],
    }
}

/// The values of a parameter that has a language of its own, or in which a large number takes PostgreSQL long.
pub fn of_parameter(function: &str, position: usize, types: &[String]) -> Option<&'static [&'static str]> {
    let is_last = position + 1 == types.len();
    Some(match (function, position, &*types[position]) {
        ("repeat" | "factorial" | "lpad" | "rpad", _, "int4" | "int8") => &["0", "1", "-1", "3", "8", "40"],
        ("array_fill", 1.., _) => &["{}", "{0}", "{1}", "{1}", "{3}", "{2,1}", "{1,1}", "{-1}", "{NULL}"],
        ("extract" | "date_part" | "date_trunc", 0, _) => UNITS,
        ("timezone" | "date_trunc" | "date_add" | "date_subtract" | "make_timestamptz", _, "text") => ZONES,
        ("generate_series", _, "text") => ZONES,
        ("to_char", 1, _) if types[0].starts_with("time") || types[0] == "interval" => MOMENT_TEMPLATES,
        ("to_char" | "to_number", 1, _) => NUMBER_TEMPLATES,
        ("to_number", 0, _) => &["", "0", "12", "-12.345", "1,234.50", "$5", "<3>", "7-", " 1 2", "XIV", "abc", "+.5"],
        ("to_date" | "to_timestamp", 0, "text") => MOMENT_TEXTS,
        ("to_date" | "to_timestamp", 1, _) => READING_TEMPLATES,
        ("~~" | "!~~" | "~~*" | "!~~*", 1, "text") => {
            &["", "%", "_", "a%", "%B%", "%É_", "a\\\\b", "\\%", "a___", "%c%c"]
        }
        ("~" | "!~" | "~*" | "!~*" | "substring", 1, "text") => REGEXES,
        ("substring", 2, "text") => &["", "#", "\\", "ab"],
        (_, 1, _) if function.starts_with("regexp_") => REGEXES,
        ("regexp_replace", 2, _) => &["", "x", "[\\&]", "\\2\\1", "\\\\", "é\\"],
        (_, 2.., "text") if function.starts_with("regexp_") => &["", "", "i", "g", "gi", "n", "x", "q", "z"],
        ("format", 0, _) => &["", "%s", "%I|%L", "%1$s%1$L", "%5s|", "%-5L|", "%%", "%2$s", "%d", "%"],
        ("encode" | "decode", 1, _) => &["hex", "base64", "escape", "HEX", "other"],
        ("decode", 0, _) => &["", "61", "6 1", "YQ==", "YWI=", "YQ", "YQ==YQ==", "Y=Q=", "a\\001", "\\", "é"],
        ("convert" | "convert_from" | "convert_to" | "length", 1.., _) => &["UTF8", "latin1", "WIN1252", "other"],
        ("normalize" | "is_normalized", 1, _) => &["NFC", "NFD", "NFKC", "NFKD"],
        ("jsonb_set_lax", 4, _) => &["use_json_null", "delete_key", "return_target", "raise_exception", "other"],
        ("pg_input_is_valid" | "pg_input_error_info", ..) if is_last => TYPES,
        ("pg_size_bytes", ..) => &["1", "1.5 kB", "-2MB", " 3 bytes ", "1e3 gb", "9000 PB", "1 x", "kB", ""],
        _ => return None,
    })
}

#[rustfmt::skip]
const UNITS: &[&str] = &[
    "microseconds", "milliseconds", "second", "minute", "hour", "day", "week", "month", "quarter", "year", "decade",
    "century", "millennium", "dow", "isodow", "doy", "isoyear", "julian", "epoch", "timezone", "timezone_hour",
    "timezone_minute", "YEARS", "other",
];

#[rustfmt::skip]
const ZONES: &[&str] = &[
    "UTC", "America/New_York", "europe/london", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Apia", "PST", "EDT",
    "MSK", "UTC+3", "-03:30", "Etc/GMT-14", "other",
];

#[rustfmt::skip]
const MOMENT_TEMPLATES: &[&str] = &[
    "", "YYYY-MM-DD HH24:MI:SS.US", "Y,YYY YYY YY Y CC Q", "IYYY IYY IY I IW ID IDDD", "FMDay, FMDDth FMMonth FMYYYY BC",
    "DAY Dy MONTH mon RM", "HH12 HH am P.M. MS FF1 FF5 SSSS", "DDD D W WW J", "TZ tz OF TZH:TZM", "\"at\" HH24TH \\\"",
];

#[rustfmt::skip]
const NUMBER_TEMPLATES: &[&str] = &[
    "", "9", "999", "0000", "FM999.99", "FM990.00", "9,999,999.999", "9G999D99", "S999", "999S", "MI999", "999MI", "PL99",
    "SG99", "999PR", "L999.9", "B99.9", ".99", "RN", "FMrn", "999th", "99V99", "9.99EEEE", "9999999999999999999999.9999999999",
    "\"n=\"99 %",
];

#[rustfmt::skip]
const MOMENT_TEXTS: &[&str] = &[
    "", "2024-02-29", "2023-02-29", "20240310", "2024-03-10 02:30:00.5", "24-1-2 3:4:5", "05 Dec 2000", "5 december 99 BC",
    "2024 60", "2020-53-7", "11:30 PM", "2024-01-02 03:04 -05:30", "2460000", "-44-03-15", "x",
];

#[rustfmt::skip]
const READING_TEMPLATES: &[&str] = &[
    "", "YYYY-MM-DD", "YYYYMMDD", "YY-MM-DD HH24:MI:SS.MS", "YYYY-MM-DD HH12:MI:SS", "DD Mon YYYY", "DD Month YY BC",
    "YYYY DDD", "IYYY-IW-ID", "HH:MI AM", "YYYY-MM-DD HH24:MI TZH:TZM", "FXYYYY-MM-DD", "J", "YYYY-WW", "CC",
];

#[rustfmt::skip]
const REGEXES: &[&str] = &[
    "", "a", ".", "b*", "^", "$", "(a)(b)?", "a|ab|abc", "(.*?)(c.*)", "\\w+", "\\s*", "[[:upper:]]", "[^a-c]+", "(.)\\1",
    "\\y", "(?<=a).", "(?!a)\\m\\w", "É", ",", "%#\"b_#\"%", "(", "a{2,1}",
];

#[rustfmt::skip]
const PATHS: &[&str] = &[
    "$", "$.a", "strict $.a", "$[*]", "$[0 to last]", "strict $[5]", "$.*", "$.**", "$.a.b[last]", "$[*] ? (@ > 1)",
    "$ ? (exists (@.a))", "$[*].a == $a", "-$[*]", "$ * 2 + 1", "$.size()", "$.type()", "$.double()", "$.abs().floor()",
    "$.string()", "$.boolean()", "$.integer()", "$.datetime()", "$ like_regex \"^A\" flag \"i\"", "$ starts with \"2\"",
    "($ > 1) is unknown",
];
