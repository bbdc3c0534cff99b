use serde_json::{Value, json};

use super::*;

const SCHEMA: &str = r##"{
    "type": "object", "additionalProperties": false, "required": ["number", "memo"],
    "properties": {
        "number": {"title": "Invoice no.", "type": "string"},
        "client": {"$ref": "#/$defs/party"},
        "due_on": {"type": "string", "format": "date"},
        "total": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "paid": {"type": "boolean"},
        "memo": {"type": ["string", "null"]},
        "items": {"type": "array", "items": {"properties": {"name": {"type": "string"}, "price": {"type": "number"}}}}
    },
    "$defs": {"party": {"properties": {"name": {"type": "string"}, "parent": {"$ref": "#/$defs/party"}}}}
}"##;
const CLEAN: &str = "number,client.name,due_on,total,paid\n00123,\"Müller, Ana\",2027-01-31,1234.5,true\n00124,Bo,2027-02-01,-7,false\n";

fn read_with(file: impl AsRef<[u8]>, options: Options) -> Result<Rows, Vec<Problem>> {
    let template = Template {
        source: "",
        schema: Some(SCHEMA),
    };
    read(file.as_ref(), template, &options)
}

fn json_of(rows: Rows) -> Value {
    let rows = rows.rows.iter();
    rows.map(|row| serde_json::from_str::<Value>(row.data.get()).unwrap())
        .collect()
}

#[track_caller]
fn data(file: impl AsRef<[u8]>) -> Value {
    json_of(read_with(file, Options::default()).unwrap())
}

#[track_caller]
fn problem(file: impl AsRef<[u8]>) -> (String, Option<Setting>) {
    let first = read_with(file, Options::default())
        .err()
        .expect("it is refused")
        .remove(0);
    (format!("{}{}", first.place, first.message), first.setting)
}

#[test]
fn a_file_as_people_save_it_gives_the_data_of_a_clean_one() {
    let expected = json!([
        {"number": "00123", "client": {"name": "Müller, Ana"}, "due_on": "2027-01-31", "total": 1234.5, "paid": true},
        {"number": "00124", "client": {"name": "Bo"}, "due_on": "2027-02-01", "total": -7, "paid": false},
    ]);
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(data(utf16), expected);
    for file in [
        CLEAN,
        &CLEAN.replace('\n', "\r"),
        &format!(
            "\u{feff}Invoices, January\r\n\r\n,,,,\r\n{}\r\n,,,,\r\n",
            CLEAN.replace('\n', "\r\n")
        ),
        &CLEAN.replace('\n', ",,\n"),
        "sep=;\nTotal;;;;\nInvoice No.;Client Name; DUE ON ;Total;Paid\n=\"00123\";Müller, Ana;31.01.2027;1.234,50 €;WAHR\n\
         ;;;;\n00124;Bo;01.02.2027;7,00-;FALSCH",
        "NUMBER\tclient_name\tDueOn\ttotal\tpaid\n00123\tMüller, Ana\t1/31/2027\t$1,234.50\tYes\n\
         NUMBER\tclient_name\tDueOn\ttotal\tpaid\n00124\tBo\t2/1/2027 0:00\t($7.00)\tNo\n",
        "number|client.name|due_on|total|paid\n00123|Müller, Ana|January 31st, 2027|1 234,5|1\n00124|Bo|1-Feb-27|−7|0\n",
        &format!("\u{feff}{}\r\n\r\n{:#}\r\n", expected[0], expected[1]),
        &format!("{expected:#}"),
    ] {
        assert_eq!(data(file), expected, "{file}");
    }
}

#[test]
fn a_line_that_is_not_a_document_is_named() {
    let (totals, _) = problem(format!("{CLEAN}Total:,,,1227.5,\n"));
    assert!(
        totals.starts_with("line 4: This is a line of totals"),
        "{totals}"
    );
    assert_eq!(data(format!("{CLEAN}Total,Cy,,1,\n"))[2]["number"], "Total");
    let (fence, _) = problem("```json\n{\"number\": \"1\"}\n```\n");
    assert!(
        fence.starts_with("line 1, column 1: This is not valid JSON"),
        "{fence}"
    );
}

#[test]
fn what_could_be_read_in_two_ways_names_its_place_and_its_option() {
    let file = "Title\n\nnumber;total;due_on\nA;1.234;01/02/2027\n";
    let problems = read_with(file, Options::default()).err().unwrap();
    let described: Vec<_> = problems
        .iter()
        .map(|it| (format!("{}{}", it.place, it.message), it.setting))
        .collect();
    assert_eq!(
        described,
        [
            (
                r#"line 4, column 2 (total): "1.234" could be 1.234 or 1234."#.into(),
                Some(Setting::Decimal)
            ),
            (
                r#"line 4, column 3 (due_on): "01/02/2027" could be 2027-01-02 or 2027-02-01."#
                    .into(),
                Some(Setting::DateOrder)
            ),
        ]
    );
    let settled = json!({"number": "A", "total": 1234, "due_on": "2027-02-01"});
    let options = Options {
        decimal: Some(DecimalMark::Comma),
        date_order: Some(DateOrder::DayMonthYear),
        ..Options::default()
    };
    assert_eq!(json_of(read_with(file, options).unwrap())[0], settled);
    assert_eq!(data(format!("{file}B;0,5;13/02/2027"))[0], settled);
    // A file that mixes both conventions is no evidence for either.
    assert_eq!(
        problem("total\n1.5\n\"1,5\"\n1.234").1,
        Some(Setting::Decimal)
    );
    assert_eq!(problem("due_on\n15/01/27").1, Some(Setting::DateOrder));

    let latin = b"number\nA\nM\xfcller\n";
    assert!(
        problem(latin)
            .0
            .starts_with("line 3: The file is not UTF-8")
    );
    let options = Options {
        encoding: Some("windows-1252".into()),
        ..Options::default()
    };
    assert_eq!(
        json_of(read_with(latin, options).unwrap())[1]["number"],
        "Müller"
    );
}

#[test]
fn a_fault_is_reported_where_it_is() {
    for (file, start) in [
        (
            "number,total\n\"two\nlines\",1\n\nB,12 pcs",
            r#"line 5, column 2 (total): "12 pcs" is not a number"#,
        ),
        (
            "number,total\nA,8%",
            "line 2, column 2 (total): \"8%\" is a percentage",
        ),
        ("number,total\nA,1,50", "line 2: It has 3 values"),
        (
            "number,total\nA,1\nPrinted on Monday",
            "line 3: It has 1 of",
        ),
        ("total,number\n1,\"A\n2,B\n", "line 2: A quoted value"),
        ("total,number\n1,\"A\n2,\"B\"\n", "line 2: A quoted value"),
        ("number,due_on\nA,2027-02-30", "line 2, column 2 (due_on)"),
        ("number,due_on\nA,46402", "line 2, column 2 (due_on)"),
        (
            "number,totl\nA,1",
            "line 1, column 2 (totl): The template has no such field",
        ),
        (
            "number,\nA,1",
            "line 1, column 2: This column has values but no header",
        ),
        (
            "number,Number\nA,B",
            "line 1, column 2 (Number): Column 1 fills the same field",
        ),
        ("client,client.name\n{},B", "line 1, column 2"),
        ("A,1\nB,2", "The file has no header line"),
        ("number\n", "The file has no rows"),
        ("\n,,\n", "The file"),
        ("PK\x03\x04", "The file is a workbook"),
        ("{}\n{\"a\": }", "line 2, column 7: This is not valid JSON"),
        ("{}\n\n[1]", "line 3: A row must be"),
    ] {
        let (message, _) = problem(file);
        assert!(message.starts_with(start), "{file}: {message}");
    }
}

#[test]
fn list_items_come_from_lines_numbered_columns_or_json() {
    let expected = json!([
        {"number": "A", "memo": null, "items": [{"name": "Tea", "price": 2}, {"name": "Jam"}]},
        {"number": "B", "memo": "Hi", "items": [{"name": "Pie", "price": 3}]},
    ]);
    for (file, place_of_second_price) in [
        (
            "number,memo,items.name,items.price\nA,,Tea,2\nB,Hi,Pie,3\nA,,Jam,",
            "line 4, column 4 (items.price): ",
        ),
        (
            "number,memo,Items Name,Items Price\nA,,Tea,2\n,,Jam,\nB,Hi,Pie,3",
            "line 3, column 4 (Items Price): ",
        ),
        (
            "number,memo,items[1].name,items[1].price,items.2.name,items.2.price\nA,,Tea,2,Jam,\nB,Hi,Pie,3,,",
            "line 2, column 6 (items.2.price): ",
        ),
        (
            "number;memo;items\nA;;[{\"name\":\"Tea\",\"price\":2},{\"name\":\"Jam\"}]\nB;Hi;[{\"name\":\"Pie\",\"price\":3}]",
            "line 2, column 3 (items): ",
        ),
    ] {
        let rows = read_with(file, Options::default()).unwrap();
        assert_eq!(
            rows.place_of(0, "/items/1/price").to_string(),
            place_of_second_price
        );
        assert_eq!(
            rows.place_of(0, "/client/name").to_string(),
            "line 2 (client.name): "
        );
        assert_eq!(json_of(rows), expected, "{file}");
    }
}

#[test]
fn without_a_schema_values_stay_text_and_headers_follow_the_source() {
    let template = Template {
        source: "<h1>Name</h1>{{ first_name }} {% if client.zip %}{{ client.zip }}{% endif %}",
        schema: None,
    };
    let file = "Guests\nParty;First Name;CLIENT.ZIP\nx;Ana;00123\nx;Bo;\n";
    let rows = read(file.as_bytes(), template, &Options::default()).unwrap();
    assert_eq!(
        rows.suggested_filename().as_deref(),
        Some("{{ first_name }}")
    );
    assert_eq!(
        rows.rows[0].data.get(),
        r#"{"Party":"x","first_name":"Ana","client":{"zip":"00123"}}"#
    );
    assert_eq!(json_of(rows)[1]["client"]["zip"], "");
}

#[test]
fn a_number_keeps_every_digit() {
    let rows = read_with(
        "total\n\"12,345,678,901,234,567,890.123456789\"",
        Options::default(),
    )
    .unwrap();
    assert_eq!(
        rows.rows[0].data.get(),
        r#"{"total":12345678901234567890.123456789}"#
    );
}

#[test]
fn a_percent_sign_in_a_header_picks_the_percentage_over_the_amount() {
    let schema = r#"{"properties": {"discount": {"type": "number"}, "discount_percent": {"type": "number"}, "tax": {"type": "number"}}}"#;
    let template = Template {
        source: "",
        schema: Some(schema),
    };
    let rows = read(
        b"Discount (%),Tax %\n10,19\n",
        template,
        &Options::default(),
    );
    assert_eq!(
        json_of(rows.unwrap()),
        json!([{"discount_percent": 10, "tax": 19}])
    );
}
