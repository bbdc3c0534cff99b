//! Spreadsheets that would make a wrong invoice.

use serde_json::{Value, json};

use super::*;

const HEADER: &str = "client,number,notes,items.name,items.quantity,items.price";

/// `currency` is the schema of that field, or null. A refusal is given as its first problem.
fn invoices(currency: Value, file: &str) -> Result<Value, String> {
    let text = json!({"type": "string"});
    let number = json!({"type": "number"});
    let mut schema = json!({"properties": {
        "client": text, "number": text, "notes": text,
        "items": {"items": {"properties": {"name": text, "quantity": number, "price": number}}},
    }});
    if !currency.is_null() {
        schema["properties"]["currency"] = currency;
    }
    let schema = schema.to_string();
    let template = Template {
        source: "",
        schema: Some(&schema),
    };
    let rows = read(file.as_bytes(), template, &Options::default());
    let rows = rows.map_err(|problems| format!("{}{}", problems[0].place, problems[0].message))?;
    let data = rows
        .rows
        .iter()
        .map(|row| serde_json::from_str::<Value>(row.data.get()).unwrap());
    Ok(data.collect())
}

fn lines(body: &str) -> Result<Value, String> {
    invoices(Value::Null, &format!("{HEADER}\n{body}"))
}

#[track_caller]
fn assert_refused(result: Result<Value, String>, start: &str) {
    let message = result.unwrap_err();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn a_line_of_totals_is_refused_wherever_it_is_and_an_item_is_not() {
    let two = "A,1,,Tea,2,10\n,,,Jam,1,5\n";
    for (body, line) in [
        (
            "A,1,,Tea,1,\"1.234,50 €\"\n,,,Total due,1,\"1.234,50 €\"",
            3,
        ),
        ("A,1,,Tea,1,10\n,,,Subtotal,1,10\nB,2,,Jam,1,20", 3),
        (&format!("{two},,,Total for January,1,25"), 4),
        (&format!("{two}A,1,,Sum of the above,3,15"), 4),
        (&format!("{two}A Total,,,,3,15\nB,2,,Jam,1,20"), 4),
        (&format!("B,2,,Pie,1,7\n{two},,,Total for A,1,25"), 5),
    ] {
        assert_refused(
            lines(body),
            &format!("line {line}: This is a line of totals"),
        );
    }
    for body in [
        "A,1,,Tea,1,10\n,,,Total care plan,1,10",
        &format!("{two},,,Total care plan,3,40"),
        &format!("{two},,,Balance due,1,300"),
        &format!("{two}Total,2,,Fuel,1,25"),
    ] {
        lines(body).unwrap();
    }
}

#[test]
fn lines_with_one_number_are_one_document_or_a_problem() {
    let merged = lines("A,1,,Tea,1,1\nA,1,Thanks,Jam,1,1\nA,2,,Pie,1,1\n,1,,Bun,1,1").unwrap();
    assert_eq!(merged.as_array().unwrap().len(), 2);
    assert_eq!(
        [&merged[0]["notes"], &merged[0]["items"][2]["name"]],
        ["Thanks", "Bun"]
    );
    assert_refused(
        lines("Acme,1,,Tea,1,1\nACME,1,,Jam,1,1"),
        r#"line 3, column 1 (client): "ACME" differs from "Acme" on line 2"#,
    );
    assert_refused(
        lines("A,1,,Tea,1,1\n,,Hi,Jam,1,1\nB,2,,Pie,1,1\nA,1,Bye,Bun,1,1"),
        r#"line 5, column 3 (notes): "Bye" differs from "Hi" on line 3"#,
    );
}

#[test]
fn a_currency_sign_must_agree_with_the_currency() {
    let field = || json!({"type": "string", "default": "USD"});
    let file = |currency: &str, price: &str| {
        format!("{HEADER},currency\nA,1,,Tea,1,{price},\n,,,Jam,1,2,{currency}")
    };
    for (currency, price) in [
        ("", "$1"),
        ("CAD", "$1"),
        ("EUR", "1 €"),
        ("€", "€1"),
        ("GBP", "1"),
    ] {
        assert_eq!(
            invoices(field(), &file(currency, price)).unwrap()[0]["items"][0]["price"],
            1
        );
    }
    for (field, currency, rest) in [
        (
            field(),
            "",
            r#"the template's currency is "USD". Give its code, such as EUR, in a column named currency."#,
        ),
        (field(), "GBP", r#"currency is "GBP""#),
        (json!({"type": "string"}), "", "the row names no currency"),
    ] {
        let start = format!(r#"line 2, column 6 (items.price): "1 €" is in €, but {rest}"#);
        assert_refused(invoices(field, &file(currency, "1 €")), &start);
    }
    assert_refused(
        lines("A,1,,Tea,1,€10\n,,,Jam,1,£20"),
        r#"line 3, column 6 (items.price): "£20" is in £, but line 2"#,
    );
    lines("A,1,,Tea,1,€10\nB,2,,Jam,1,£20").unwrap();
}
