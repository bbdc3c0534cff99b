use serde_json::json;

use super::*;

fn linked(source: &str, data: Option<&str>) -> Result<String, Fault> {
    let layouts = json!({
        "base": "<{% block title %}Base{% endblock %}|{% block body %}a{% block inner %}i{% endblock %}{% endblock %}|{{ self.title() }}>",
        "middle": "{% extends 'base' %}lost{% block title %}{{ super() }}+Middle{% endblock %}",
        "sum": "{% set local = 1 %}{{ 0.1 + 0.2 }} {{ row | default(name) }}",
        "tools": "lost{% import 'rates' as rates %}{% set unit = 'kg' %}{% macro gross(x) %}{{ net(x) * rates.vat }}{% endmacro %}\
                  {% macro net(x) %}{{ x }}{% endmacro %}{% macro weigh(x) %}{{ x }} {{ unit }}{% endmacro %}",
        "rates": "{% set vat = 1.1 %}",
        "broken": "ok\n{{ absent }}",
        "circle": "{% include 'circle' %}{% include 'circle' %}",
        "own-parent": "{% extends 'own-parent' %}",
    });
    evaluate(Request {
        source,
        data,
        layouts: Some(&layouts.to_string()),
        ..Request::default()
    })
}

#[test]
fn layouts_work_as_in_jinja_and_with_exact_arithmetic() {
    let cases = [
        ("{% extends 'base' %}", "<Base|ai|Base>"),
        (
            "{% extends 'base' %}{% set x = 2 %}{% block inner %}{{ x }}{{ name }}{% endblock %}",
            "<Base|a2&lt;|Base>",
        ),
        (
            "{% extends 'middle' %}{% block title %}{{ super() }}+Top{% endblock %}{% block body %}{{ super() }}!{% endblock %}",
            "<Base+Middle+Top|ai!|Base+Middle+Top>",
        ),
        (
            "{% block title %}T{% endblock %}{% include 'base' %}",
            "T<Base|ai|T>",
        ),
        ("{% include 'sum' %}{{ local is defined }}", "0.3 &lt;False"),
        (
            "{% for row in [1, 2] %}{% include 'sum' %};{% endfor %}",
            "0.3 1;0.3 2;",
        ),
        (
            "{% macro m(row) %}{% include 'sum' %}{% endmacro %}{{ m(7) }}",
            "0.3 7",
        ),
        (
            "{% import 'tools' as t %}{{ t.gross(3) }} {{ t.unit }}",
            "3.3 kg",
        ),
        (
            "{% from 'tools' import weigh as w %}{% extends 'base' %}{% block body %}{{ w(1) }}{% endblock %}",
            "<Base|1 kg|Base>",
        ),
        ("a{% include 'absent' ignore missing %}", "a"),
    ];
    for (source, html) in cases {
        assert_eq!(
            linked(source, Some(r#"{"name": "<"}"#)).as_deref(),
            Ok(html),
            "{source}"
        );
        assert!(linked(source, None).is_ok(), "{source}");
    }
}

#[test]
fn a_fault_says_which_layout_has_it() {
    let cases = [
        (
            "\n\n{% include 'broken' %}",
            Some("{}"),
            "`absent` is undefined, in line 2 of the layout broken",
        ),
        (
            "{% if false %}{% include 'absent' %}{% endif %}",
            None,
            "layout absent is unknown",
        ),
        (
            "{% from 'tools' import absent %}",
            None,
            "macro absent is unknown",
        ),
        ("{% include name %}", None, "by its slug, in quotes"),
        (
            "{% if true %}{% extends 'base' %}{% endif %}",
            None,
            "outside any other tag",
        ),
        ("{% include 'circle' %}", None, "in a circle"),
        ("{% extends 'own-parent' %}", Some("{}"), "in a circle"),
    ];
    for (source, data, reason) in cases {
        let fault = linked(source, data).unwrap_err();
        assert!(
            fault.details[0].reason.contains(reason),
            "{source}: {fault:?}"
        );
    }
}

#[test]
fn layout_names_come_from_tags_only() {
    let source = "{%- extends 'a' %}{# {% include 'no' %} #} include 'no' {{ 'no' }}{% from \"b\" import c %}";
    assert_eq!(crate::layout_names(source), ["a", "b"]);
}
