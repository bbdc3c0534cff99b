mod jinja2;
mod layouts;
mod values;

use serde_json::json;

use super::*;

pub(crate) fn evaluate(request: Request) -> Result<String, Fault> {
    request.check_sizes()?;
    Evaluator::default().evaluate(request)
}

fn run(source: &str, data: &str) -> Result<String, Fault> {
    evaluate(Request {
        source,
        data: Some(data),
        ..Request::default()
    })
}

fn check(schema: serde_json::Value, data: serde_json::Value) -> Result<String, Fault> {
    evaluate(Request {
        schema: Some(&schema.to_string()),
        data: Some(&data.to_string()),
        ..Request::default()
    })
}

fn fields(fault: &Fault) -> Vec<(&str, &str)> {
    let mut fields: Vec<_> = fault
        .details
        .iter()
        .map(|it| (it.field.as_deref().unwrap(), &*it.reason))
        .collect();
    fields.sort_unstable();
    fields
}

#[test]
fn data_stays_text() {
    let data = r#"{"name": "<b>\"A\" & 'B'</b>", "url": "https://a.example/b", "nothing": null}"#;
    let escaped = "&lt;b&gt;&quot;A&quot; &amp; &#x27;B&#x27;&lt;/b&gt;";
    assert_eq!(
        run("{{ name }}|{{ url }}|{{ nothing }}", data).unwrap(),
        format!("{escaped}|https://a.example/b|")
    );
    assert_eq!(
        run(
            "{% macro m(x) %}<i>{{ x }}</i>{% endmacro %}{{ m(name) }}",
            data
        )
        .unwrap(),
        format!("<i>{escaped}</i>")
    );
    assert!(
        !run("{{ [name] }}{{ name | tojson }}{{ name | upper }}", data)
            .unwrap()
            .contains('<')
    );
}

#[test]
fn the_stricter_built_in_filters_still_do_their_work() {
    let source = "{{ rows | sum(attribute='n.0') }} {{ rows | join('<', 'n.0') }} {{ [2, 3] | max }} {{ '<' | e }} \
        {{ rows | map(attribute='m', default=4) | sum(start=1) }} {{ 1.25 | round(1, method='ceil') }} {{ 'a b' | urlencode }}";
    assert_eq!(
        run(source, r#"{"rows": [{"n": [1]}, {"n": [2]}]}"#).unwrap(),
        "3 1&lt;2 3 &lt; 9 1.3 a%20b"
    );
}

#[test]
fn objects_keep_the_order_of_their_keys() {
    assert_eq!(
        run(
            "{% for key in map %}{{ key }}{% endfor %}",
            r#"{"map": {"z": 1, "a": 2}}"#
        )
        .unwrap(),
        "za"
    );
}

#[test]
fn a_missing_value_is_named_and_placed() {
    let fault = run("<p>\r\n  é {{ client.name }}", r#"{"client": {}}"#).unwrap_err();
    assert_eq!(fault.code, Code::MissingData);
    assert!(fault.details[0].reason.contains("client.name"), "{fault:?}");
    assert_eq!(
        (fault.details[0].line, fault.details[0].column),
        (Some(2), Some(8))
    );
    assert_eq!(run("{{ name | default('you') }}", "{}").unwrap(), "you");
}

#[test]
fn each_fault_has_its_code_and_place() {
    for (source, code) in [
        ("{% if %}", Code::Syntax),
        ("{{ 1 +", Code::Syntax),
        ("{% for x in [1] %}", Code::Syntax),
        ("{% if gone %}{% endif %}", Code::MissingData),
        ("{% for x in gone %}{% endfor %}", Code::MissingData),
        ("{{ gone * 2 }}", Code::MissingData),
        ("{{ gone | currency }}", Code::MissingData),
        ("{{ gone | e }}", Code::MissingData),
        ("{{ gone | tojson }}", Code::MissingData),
        ("{{ gone | round(2) }}", Code::MissingData),
        (
            "{{ [{'n': 1}, {}] | sum(attribute='n') }}",
            Code::MissingData,
        ),
        (
            "{{ [{'n': 1}, {}] | map(attribute='n') | sum }}",
            Code::MissingData,
        ),
        ("{{ [{'n': 1}, {}] | join(', ', 'n') }}", Code::MissingData),
        ("{{ gone | date }}", Code::MissingData),
        ("{{ 1 | plus(gone) }}", Code::MissingData),
        ("{{ 1 | currency(code=gone) }}", Code::MissingData),
        ("{{ 1 | currency('EUR', gone) }}", Code::MissingData),
        ("{% block a %}{{ gone }}{% endblock %}", Code::MissingData),
        ("{{ secret | nonesuch }}", Code::Evaluation),
        ("{{ pin // 0 }}", Code::Evaluation),
        ("{{ 1 | currency(colour='red') }}", Code::Evaluation),
        ("{% include '/etc/passwd' %}", Code::Evaluation),
        ("{{ secret | currency }}", Code::InvalidFilterInput),
        ("{{ none | number }}", Code::InvalidFilterInput),
        ("{{ true | number }}", Code::InvalidFilterInput),
        ("{{ 1 | number(99) }}", Code::InvalidFilterInput),
        ("{{ 1 | currency(secret) }}", Code::InvalidFilterInput),
        (
            "{{ 1 | number(locale='not a tag') }}",
            Code::InvalidFilterInput,
        ),
        ("{{ 1 | currency('DKK', 'dk') }}", Code::InvalidFilterInput),
        (
            "{{ '2027-02-03' | date('long', 'jp') }}",
            Code::InvalidFilterInput,
        ),
        ("{{ '2027-02-30' | date }}", Code::InvalidFilterInput),
        (
            "{{ '2027-02-03' | date(secret) }}",
            Code::InvalidFilterInput,
        ),
        (
            "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
            Code::WorkLimit,
        ),
        ("{% for x in range(10 ** 9) %}{% endfor %}", Code::WorkLimit),
        (
            "{% set s = namespace(s='x') %}{% for x in range(40) %}{% set s.s = s.s ~ s.s %}{% endfor %}",
            Code::WorkLimit,
        ),
        (
            "{% for x in range(6) %}{{ ('x' * 1000000) | safe }}{% endfor %}",
            Code::OutputLimit,
        ),
    ] {
        // The engine's recursion limit is sized for a main thread, which is where a worker evaluates.
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        let outcome = thread
            .spawn(|| run(source, r#"{"secret": "hunter2", "pin": 73519}"#))
            .unwrap()
            .join()
            .unwrap();
        let fault = outcome.expect_err(source);
        assert_eq!(fault.code, code, "{source}: {fault:?}");
        assert!(
            code == Code::OutputLimit || fault.details[0].line == Some(1),
            "{source}: {fault:?}"
        );
        assert!(
            !format!("{fault:?}").contains("hunter2") && !format!("{fault:?}").contains("73519"),
            "{fault:?}"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let code = |source: &str, data: &str| run(source, data).unwrap_err().code;
    assert_eq!(
        code(&"x".repeat(crate::MAX_SOURCE_BYTES + 1), "{}"),
        Code::SourceLimit
    );
    assert_eq!(
        code(
            "",
            &json!({"a": "x".repeat(crate::MAX_DATA_BYTES)}).to_string()
        ),
        Code::DataLimit
    );
    assert_eq!(
        code(
            "",
            &format!("{{\"a\":{}{}}}", "[".repeat(200), "]".repeat(200))
        ),
        Code::DataLimit
    );
    assert_eq!(code("", "[]"), Code::DataInvalid);
}

#[test]
fn money_numbers_and_dates_follow_their_locale() {
    for (expression, expected) in [
        ("1.005 | currency", "$1.01"),
        ("(-1.005) | currency", "-$1.01"),
        ("(-0.001) | currency", "$0.00"),
        ("0.0 | currency", "$0.00"),
        ("(3 * 1.115) | currency", "$3.35"),
        ("99999999999999.98 | currency", "$99,999,999,999,999.98"),
        (
            "'12345678901234567890.125' | currency",
            "$12,345,678,901,234,567,890.13",
        ),
        ("1234.5 | currency('JPY')", "¥1,235"),
        ("1.2345 | currency(code='KWD')", "KWD\u{a0}1.235"),
        (
            "1234.5 | currency('eur', locale='de-DE')",
            "1.234,50\u{a0}€",
        ),
        ("1234567 | currency('INR', 'en_IN')", "₹12,34,567.00"),
        ("1234567.891 | number", "1,234,567.891"),
        ("(0.1 + 0.2) | number", "0.3"),
        ("2.5 | number(0)", "3"),
        ("1234 | number(2, locale='de-DE')", "1.234,00"),
        ("0.1 | plus('0.2') | times(3) | minus(1)", "-0.1"),
        ("2.675 | round_currency", "2.68"),
        ("(3 | times(2) + 5 | times(2)) | currency", "$16.00"),
        ("(1.5 | plus(1) * 2) | currency", "$5.00"),
        (
            "[3 | times(2) == 6, 3 | times(2) < 100, not 0 | times(2)] | select | list | length",
            "3",
        ),
        ("19.99 | times(1 / 3) | currency", "$6.66"),
        (
            "'999999999999.98' | plus('0.01') | currency",
            "$999,999,999,999.99",
        ),
        (
            "'12345678901234567890' | times(1000)",
            "12345678901234567890000",
        ),
        ("1234.5 | currency('DKK', 'da')", "1.234,50\u{a0}kr."),
        ("'2027-01-31' | date", "Jan 31, 2027"),
        ("'2027-01-31' | date('short', 'en-GB')", "31/01/2027"),
        (
            "'2027-01-31T23:30:00-05:00' | date('long', locale='de-DE')",
            "31. Januar 2027",
        ),
        (
            "'2027-01-31T08:00:00Z' | date('full')",
            "Sunday, January 31, 2027",
        ),
        (
            "'2027-01-31T08:05:00Z' | date('%d.%m.%Y %H:%M')",
            "31.01.2027 08:05",
        ),
    ] {
        assert_eq!(
            run(&format!("{{{{ {expression} }}}}"), "{}").as_deref(),
            Ok(expected),
            "{expression}"
        );
    }
}

#[test]
fn a_brand_joins_the_data_unseen_by_the_schema() {
    let request = Request {
        source: "{{ brand.name }} {{ n }}",
        schema: Some(r#"{"properties": {"n": {}}, "additionalProperties": false}"#),
        data: Some(r#"{"n": 1}"#),
        brand: Some(r#"{"name": "Acme"}"#),
        layouts: None,
    };
    assert_eq!(evaluate(request).unwrap(), "Acme 1");
    assert_eq!(
        evaluate(Request {
            data: Some(r#"{"brand": null}"#),
            ..request
        })
        .unwrap_err()
        .code,
        Code::BrandDataConflict
    );
}

#[test]
fn bad_data_names_each_field_but_no_value() {
    let schema = json!({
        "required": ["a/b"],
        "additionalProperties": false,
        "properties": {"day": {"format": "date"}, "rows": {"items": {"properties": {"n": {"type": "number"}}}}},
    });
    let fault = check(
        schema,
        json!({"day": "hunter2", "extra": 1, "rows": [{"n": 1}, {"n": "x"}]}),
    )
    .unwrap_err();
    assert_eq!(fault.code, Code::DataInvalid);
    assert_eq!(
        fields(&fault),
        [
            ("data/a~1b", "missing field"),
            ("data/day", "value is not a \"date\""),
            ("data/extra", "unknown field"),
            ("data/rows/1/n", "wrong type"),
        ]
    );
}

#[test]
fn only_the_first_sixteen_fields_are_named() {
    let fault = check(
        json!({"properties": {"a": {"items": {"type": "string"}}}}),
        json!({"a": vec![0; 99]}),
    );
    let named: Vec<_> = fault
        .unwrap_err()
        .details
        .into_iter()
        .filter_map(|detail| detail.field)
        .collect();
    assert_eq!(
        named,
        (0..16)
            .map(|index| format!("data/a/{index}"))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_schema_reaches_nothing_outside_itself() {
    for schema in [
        json!({"$ref": "http://127.0.0.1:9/schema.json"}),
        json!({"$ref": "file:///nonexistent/schema.json"}),
        json!({"$schema": "http://127.0.0.1:9/meta.json"}),
        json!({"type": "text"}),
        json!({"pattern": "("}),
        json!({"pattern": "((a{1000}){1000}){1000}"}),
        json!(7),
    ] {
        assert_eq!(
            check(schema.clone(), json!({})).map_err(|fault| fault.code),
            Err(Code::SchemaInvalid),
            "{schema}"
        );
    }
    let local =
        json!({"$defs": {"n": {"type": "number"}}, "properties": {"a": {"$ref": "#/$defs/n"}}});
    assert_eq!(
        fields(&check(local, json!({"a": ""})).unwrap_err()),
        [("data/a", "wrong type")]
    );
}

#[test]
fn a_costly_pattern_is_cut_short() {
    let against = |pattern| {
        check(
            json!({"properties": {"a": {"pattern": pattern}}}),
            json!({"a": "a".repeat(60) + "!"}),
        )
    };
    assert_eq!(against("^(a+)+$").unwrap_err().code, Code::DataInvalid);
    assert_eq!(
        against(r"^(a|aa?)+\1(?=b)").unwrap_err().code,
        Code::WorkLimit
    );
}

#[test]
fn one_template_cannot_include_another() {
    let mut evaluator = Evaluator::default();
    let mut run = |source| {
        evaluator.evaluate(Request {
            source,
            data: Some("{}"),
            ..Request::default()
        })
    };
    assert_eq!(run("{% set price = 7 %}").unwrap(), "");
    let source = "{% if inner is undefined %}{% set inner = 1 %}{% include 'template' %}{{ price }}{% endif %}";
    let fault = run(source).unwrap_err();
    assert!(
        fault.details[0].reason.contains("non-existing"),
        "{fault:?}"
    );
}
