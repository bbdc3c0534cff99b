//! No value is silently wrong: each expression gives the right text, or an error.

use super::{evaluate, fields, run};
use crate::{Code, Request};

const DATA: &str = r#"{
    "zero": "0.00", "ten": "10.00", "nine": "9.5", "words": "hunter2", "comma": "1,200", "nothing": null,
    "amounts": ["10.00", "9.5", "100", "-2"], "quoted": "a \"1.5\" 2 \\",
    "rows": [{"n": "10.0", "unit": null}, {"n": "9", "unit": "kg"}, {"n": 10, "unit": null}],
    "big": 90071992547409931.25, "huge": 123456789012345678901234567890123456789012345, "id": 18446744073709551617,
    "fine": 0.1000000000000000055511151231257827, "noisy": 3.3449999999999998, "long": 1234567890.1234567
}"#;

fn assert_prints(cases: &[(&str, &str)]) {
    let wrong: Vec<_> = cases
        .iter()
        .filter_map(|(expression, expected)| {
            let actual = run(&format!("{{{{ {expression} }}}}"), DATA);
            (actual.as_deref() != Ok(expected)).then(|| format!("{expression}: {actual:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_fails(code: Code, expressions: &[&str]) {
    for expression in expressions {
        let fault = run(&format!("{{{{ {expression} }}}}"), DATA).expect_err(expression);
        assert_eq!(fault.code, code, "{expression}: {fault:?}");
        assert_eq!(fault.details[0].line, Some(1), "{expression}");
        assert!(!format!("{fault:?}").contains("hunter2"), "{fault:?}");
    }
}

#[test]
fn decimal_text_compares_as_a_number() {
    assert_prints(&[
        ("zero > 0", "False"),
        ("'0.00' > 0", "False"),
        ("zero == 0 and 0 == zero and not zero != 0", "True"),
        ("zero <= 0 and zero >= 0.0 and -1 < zero", "True"),
        ("nine < ten and nine < 10 < '11'", "True"),
        ("0 < zero < 5", "False"),
        (
            "ten == 10 and [ten] == [10] and {'a': ten} == {'a': 10}",
            "True",
        ),
        (
            "zero in [0, 1] and 100 in amounts and 7 not in amounts",
            "True",
        ),
        ("1 in {'1': 'a'}", "True"),
        ("' 7 ' == 7 and '007' == 7 and '0E-8' == 0", "True"),
        ("'007' == '7' or '1e3' == '1000' or '+45' == '45'", "False"),
        ("'9007199254740993' > 9007199254740992.0", "True"),
        ("nine is lt 10 and ten is even and '3' is odd", "True"),
        ("amounts | sort | join(' ')", "-2 9.5 10.00 100"),
        ("['10', '', '9', none] | sort | join('|')", "||9|10"),
        ("['102', '101A', '101'] | sort | join(' ')", "101 101A 102"),
        (
            "[amounts | min, amounts | max, amounts | sum]",
            "[&#x27;-2&#x27;, &#x27;100&#x27;, 117.5]",
        ),
        ("amounts | select('>', 9.75) | join(' ')", "10.00 100"),
        ("rows | rejectattr('n', 'eq', 10) | join(' ', 'n')", "9"),
        ("rows | unique(attribute='n') | join(' ', 'n')", "10.0 9"),
        ("rows | groupby('n') | join(' ', 'grouper')", "9 10.0"),
        (
            "rows | sort(attribute='unit,n') | join(' ', 'n')",
            "10.0 10 9",
        ),
        (
            "{'a': ten, 'b': nine} | dictsort(by='value') | join(' ', 0)",
            "b a",
        ),
    ]);
}

#[test]
fn two_texts_are_equal_only_if_they_are_written_alike() {
    assert_prints(&[
        ("'1.1' == '1.10' or '1.1' in ['1.10']", "False"),
        ("['01', '1', '1.0', '1'] | unique | join(' ')", "01 1 1.0"),
        ("['1.1', '1.10'] | select('eq', '1.1') | join(' ')", "1.1"),
        (
            "[['1.1'], ['1.10'], ['1.1']] | groupby(0) | join(' ', 'grouper')",
            "1.1 1.10",
        ),
        ("ten >= '10' and '10' >= ten and not '10' < ten", "True"),
        ("ten | plus(0) == '10'", "True"),
    ]);
}

#[test]
fn decimal_text_that_is_zero_is_false() {
    assert_prints(&[
        ("'due' if zero else 'paid'", "paid"),
        ("'due' if ten and zero else 'paid'", "paid"),
        (
            "not zero and not '-0' and not not '0.01' and not not '000'",
            "True",
        ),
        ("zero or 'free'", "free"),
        ("(zero and 'x') or 'y'", "y"),
        ("zero | default('free', true)", "free"),
        ("zero | bool", "False"),
        ("[zero, ten] | select | join", "10.00"),
        ("[{'n': zero}] | selectattr('n') | length", "0"),
    ]);
    let source = "{% if zero %}a{% elif zero %}b{% endif %}{% for n in [zero] if n %}c{% endfor %}";
    assert_eq!(run(source, DATA).unwrap(), "");
}

#[test]
fn other_text_or_null_against_a_number_is_an_error() {
    assert_fails(
        Code::Evaluation,
        &[
            "words > 0",
            "comma > 0",
            "'' > 0",
            "words == 0",
            "0 != words",
            "words in [1, 2]",
            "0 < 1 < words",
            "nothing > 0",
            "nothing < 'a'",
            "[1] > 0",
            "[words, 1] | sort",
            "[words, 1] | max",
            "[nothing, 1] | min",
            "[words] | sum",
            "[nothing] | sum",
            "[words] | select('gt', 1) | list",
            "words + 1",
            "comma * 1.5",
            "nothing + 1",
            "-words",
            "'1' + '2'",
            "comma | int",
            "'nan' | float",
            "'%.2f' % words",
            "'{:,.2f}'.format(nothing)",
            "'%s' | format(1, 2)",
            "1 / zero",
            "10 ** 500",
            "(-1) ** 0.5",
        ],
    );
}

#[test]
fn a_missing_value_is_an_error_in_every_operator() {
    assert_fails(
        Code::MissingData,
        &[
            "gone > 0",
            "0 == gone",
            "gone in [1]",
            "1 in gone",
            "gone ~ ''",
            "-gone",
            "not gone",
            "gone or 1",
            "[gone]",
            "[gone] | join",
            "[gone] | tojson",
            "'{}'.format(gone)",
            "gone | truncate",
            "gone is odd",
            "rows | sort(attribute='gone')",
            "rows | groupby('gone')",
            "rows | unique(attribute='gone')",
            "rows | selectattr('gone', 'gt', 1)",
            "{'a': gone} | urlencode",
        ],
    );
}

#[test]
fn arithmetic_is_exact_and_halves_round_away_from_zero() {
    assert_prints(&[
        ("0.1 + 0.2", "0.3"),
        ("0.1 + 0.2 == 0.3 and 0.3 - 0.1 - 0.2 <= 0", "True"),
        ("[0.1, 0.2] | sum", "0.3"),
        ("1.1 * 3", "3.3"),
        ("1 / 3 * 3", "1.0"),
        ("(19.99 * 100) | int", "1999"),
        ("0.3 // 0.1", "3.0"),
        ("'2' * 3", "6"),
        ("'1.5' + 1", "2.5"),
        ("ten + nine", "19.5"),
        ("(ten - nine) ~ ' ' ~ -ten ~ ' ' ~ ten / 4", "0.5 -10.0 2.5"),
        (
            "[2.5 | round, 2.675 | round(2), -0.5 | round, '1.005' | round(2)]",
            "[3.0, 2.68, -1.0, 1.01]",
        ),
        ("1.1 | round(2, 'ceil')", "1.1"),
        ("'%.2f %.0f' % (1.005, 2.5)", "1.01 3"),
        (
            "'{:,.2f} {:,} {:.0%} {:.2f}'.format('1234.565', '1234.50', 0.125, -0.001)",
            "1,234.57 1,234.50 13% 0.00",
        ),
        ("(1000 * (1 + 0.05 / 12) ** 360) | currency", "$4,467.74"),
        ("noisy | currency", "$3.35"),
    ]);
}

#[test]
fn null_never_prints_as_a_word() {
    assert_prints(&[
        ("['Road 1', nothing] | join(', ')", "Road 1, "),
        ("['Road 1', nothing] | select | join(', ')", "Road 1"),
        ("['a', 'b' if false] | join(nothing)", "a"),
        ("rows | join('/', 'unit')", "/kg/"),
        ("'-'.join(['a', nothing])", "a-"),
        ("'a' ~ nothing ~ ('<b>' | safe) ~ nothing", "a<b>"),
        (
            "'%s|' % nothing ~ '%s|' | format(nothing) ~ '{}|{x}'.format(nothing, x=none)",
            "|||",
        ),
        ("'ab' | replace('a', nothing) | replace(nothing, 'x')", "b"),
        (
            "[1, nothing, {2: nothing}, (nothing, 3)]",
            "[1, , {2: }, (, 3)]",
        ),
        ("[nothing] | string", "[]"),
        ("rows | map(attribute='unit') | map('upper') | join", "KG"),
        ("nothing in 'None' or nothing is startingwith 'N'", "False"),
        ("nothing | css_string", "\"\""),
        ("nothing | tojson", "null"),
        ("nothing | default('-') ~ nothing | d('-')", "--"),
        ("rows | map(attribute='unit', default='-') | join", "-kg-"),
        (
            "rows | groupby('unit', default='-') | join(' ', 'grouper')",
            "- kg",
        ),
    ]);
    let filters = "string upper lower title capitalize trim safe e escape forceescape striptags truncate wordwrap \
        indent urlencode pprint format center(0) replace('a','b') split|join lines|join";
    for filter in filters.split(' ') {
        assert_prints(&[(&format!("nothing | {filter}"), "")]);
    }
}

#[test]
fn json_numbers_keep_every_digit() {
    assert_prints(&[
        ("big | currency", "$90,071,992,547,409,931.25"),
        (
            "90071992547409931.25 | currency",
            "$90,071,992,547,409,931.25",
        ),
        ("big", "90071992547409931.25"),
        ("big + 0.01", "90071992547409931.26"),
        ("big | plus(1) | times(2)", "180143985094819864.5"),
        ("[big, 1] | sum | round(1)", "90071992547409932.3"),
        (
            "big | int ~ ' ' ~ big | float | abs",
            "90071992547409931 90071992547409931.25",
        ),
        ("big > 90071992547409931 and big is number", "True"),
        ("'{:,.1f}'.format(big)", "90,071,992,547,409,931.3"),
        (
            "[big, id] | tojson",
            "[90071992547409931.25, 18446744073709551617]",
        ),
        ("huge + 1", "123456789012345678901234567890123456789012346"),
        ("fine", "0.1000000000000000055511151231257827"),
        ("long | number", "1,234,567,890.1234567"),
    ]);
    for number in ["1e999", "1e-999", &"1".repeat(401)] {
        let fault = run("", &format!(r#"{{"n": {number}}}"#)).unwrap_err();
        assert_eq!(fault.code, Code::DataInvalid, "{number}");
    }
}

#[test]
fn a_schema_does_not_pass_a_number_because_it_was_rounded() {
    let check = |rule: &str, number: &str| {
        evaluate(Request {
            source: "{{ rows[0] }}",
            schema: Some(&format!(
                r#"{{"properties": {{"rows": {{"items": {rule}}}}}}}"#
            )),
            data: Some(&format!(r#"{{"rows": [{number}]}}"#)),
            ..Request::default()
        })
    };
    for (rule, number) in [
        (r#"{"maximum": 100}"#, "100.000000000000000001"),
        (r#"{"maximum": 1e20}"#, "100000000000000000001"),
        (r#"{"type": "integer"}"#, "90071992547409931.25"),
        (r#"{"multipleOf": 0.5}"#, "90071992547409931.25"),
        (r#"{"const": 0.1}"#, "0.10000000000000000001"),
    ] {
        let fault = check(rule, number).expect_err(rule);
        assert_eq!(fields(&fault)[0].0, "data/rows/0", "{rule}");
    }
    let long = "33.333333333333333333";
    let rule = r#"{"type": "number", "maximum": 100}"#;
    assert_eq!(check(rule, long).unwrap(), long);
}

#[test]
fn currencies_follow_iso_4217() {
    assert_prints(&[
        ("84033.61 | currency('COP', 'es-CO')", "$\u{a0}84.033,61"),
        ("84033.61 | round_currency('COP')", "84033.61"),
        ("1.5 | currency('IQD')", "IQD\u{a0}1.500"),
        ("84033.61 | currency('COP', 'es-CO', 0)", "$\u{a0}84.034"),
        ("0.12345 | currency(digits=4)", "$0.1235"),
        ("5 | currency('JPY', digits=2)", "¥5.00"),
        ("0.12345 | round_currency(digits=3)", "0.123"),
        ("[1] | map('currency', code='EUR') | first", "€1.00"),
    ]);
    assert_fails(
        Code::InvalidFilterInput,
        &[
            "1 | currency('EUT')",
            "1 | round_currency('EUT')",
            "1 | currency(nothing)",
            "1 | currency('XAU')",
            "1 | currency(digits=-1)",
            "1 | currency(digits=1.5)",
            "comma | currency",
            "'1_0' | number",
        ],
    );
}

#[test]
fn dates_and_locales_do_not_fall_back_silently() {
    assert_prints(&[
        (
            "'2027-01-31' | date('%A %-d. %B %Y', 'de-DE')",
            "Sonntag 31. Januar 2027",
        ),
        (
            "'2027-01-31' | date('%d %B', 'pl') ~ ', ' ~ '2027-01-31' | date('%B', 'pl')",
            "31 stycznia, styczeń",
        ),
        ("'2027-01-31' | date('%a %^b %%B')", "Sun JAN %B"),
        (
            "'2027-01-31T23:30:00-05:00'.strftime('%H:%M %z')",
            "23:30 -0500",
        ),
        ("1234.5 | number(locale='es-419')", "1,234.5"),
    ]);
    assert_fails(
        Code::InvalidFilterInput,
        &[
            "'2027-02-03' | date('short', 'en-UK')",
            "'2027-02-03' | date('long', 'th-u-ca-buddhist')",
            "'2027-02-03' | date('%z')",
            "'03/02/2027' | date",
        ],
    );
}

#[test]
fn fuel_bounds_what_operators_and_methods_make() {
    assert_fails(
        Code::WorkLimit,
        &[
            "'x' * 10 ** 12",
            "[1] * 10 ** 12",
            "'{:999999999999}'.format(1)",
            "'%0999999999999d' % 1",
            "'x'.zfill(10 ** 12)",
            "'x' | center(10 ** 12)",
            "[[1]] | tojson(10 ** 12)",
            "('x' * 100000).replace('x', 'y' * 100000)",
            "range(99999) | join('x' * 1000000)",
            "['x' * 1000000] * 1000",
        ],
    );
}

#[test]
fn checking_a_source_finds_an_unknown_filter_in_any_branch() {
    let request = Request {
        source: "{% if false %}\n {{ 1 | nonesuch }}{% endif %}",
        ..Request::default()
    };
    let detail = &evaluate(request).unwrap_err().details[0];
    assert_eq!(detail.reason, "filter nonesuch is unknown");
    assert_eq!((detail.line, detail.column), (Some(2), Some(9)));
    assert_eq!(run(request.source, "{}").unwrap(), "");
}
