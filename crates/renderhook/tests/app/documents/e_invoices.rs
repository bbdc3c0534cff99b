use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn one_set_of_data_gives_pages_and_xml_that_agree_and_that_outside_validators_accept() {
    let app = TestApp::start().await;
    let sample = save_design(&app, "e-invoice").await;
    let changed = |changes: Value| {
        let mut data = sample.clone();
        for (name, value) in changes.as_object().unwrap() {
            data[name] = value.clone();
        }
        data
    };
    let item = |quantity: f64, price: f64, rate: f64| json!({"description": "A & <B>", "quantity": quantity, "unit_price": price, "vat_rate": rate});
    let abroad = json!({"name": "L'Œil & \"Fils\" <SA>", "street": "1 rue Haute", "postcode": "01000", "city": "Bourg", "country": "FR", "vat_id": "FR 32 123456789"});
    let awkward = json!([
        item(3.0, 1.115, 19.0),
        item(1.0, 1.005, 19.0),
        item(0.5, 19.99, 5.5),
        item(-1.0, 2.5, 19.0),
        item(1.0, 7.0, 0.0)
    ]);
    let mut no_bank = sample["seller"].clone();
    no_bank.as_object_mut().unwrap().remove("iban");
    // The data, its VAT and what is due.
    let cases = [
        (sample.clone(), "224.82", "1619.92"),
        (
            changed(json!({"reverse_charge": true, "buyer": abroad})),
            "0.00",
            "1395.10",
        ),
        (
            changed(json!({"items": awkward, "paid": 10})),
            "0.90",
            "9.76",
        ),
        (
            changed(
                json!({"items": [item(1.0, 50.0, 0.0)], "exemption_reason": "§ 4 Nr. 21 UStG", "currency": "CHF", "seller": no_bank}),
            ),
            "0.00",
            "50.00",
        ),
        (
            changed(
                json!({"items": [item(1.0, 1.115, 10.0), item(1.0, 1.115, 10.0)], "currency": "KWD"}),
            ),
            "0.22",
            "2.46",
        ),
    ];
    let mut files = Vec::new();
    for (data, ..) in &cases {
        files.push(Pdf::render(&app, json!({"template_id": "e-invoice", "data": data})).await);
    }
    assert_conform(files.iter().map(|file| (file, PDF_A_3B)));

    let script = repository("crates/renderhook/tests/app/documents/read_invoice.py");
    let arguments = Vec::from_iter(
        [script.to_str().unwrap()]
            .into_iter()
            .chain(files.iter().map(Pdf::path)),
    );
    let read: Vec<Value> =
        serde_json::from_str(&run(repository(".venv/bin/python"), &arguments)).unwrap();
    assert_eq!(read.len(), cases.len());
    for (((data, tax, due), file), read) in cases.iter().zip(&files).zip(&read) {
        assert!(
            read["faults"] == json!([]) && read["rules_run"] != 0,
            "{read}"
        );
        assert_eq!(
            [&read["name"], &read["tax"], &read["due"]],
            ["factur-x.xml", tax, due]
        );
        assert_eq!(read["buyer"], data["buyer"]["name"]);
        let words = file
            .words()
            .replace([',', '€'], "")
            .replace("CHF ", "")
            .replace("KWD ", "");
        assert!(words.contains(&format!("Amount due {due} ")), "{words}");
        let transfer = format!(
            "BCD\n002\n1\nSCT\nCOBADEFFXXX\nLindenblatt Verlag GmbH\nDE89370400440532013000\nEUR{due}\n\n\n2027-0042"
        );
        assert_eq!(
            read["qr_codes"],
            json!(Vec::from_iter(
                (data["currency"] == "EUR").then_some(transfer)
            ))
        );
        assert!(run("pdfinfo", &["-meta", file.path()]).contains("<fx:ConformanceLevel>EN 16931<"));
    }
    assert!(files[1].words().contains("Reverse charge"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_callers_xml_is_embedded_as_it_is_or_refused_with_the_rule_that_it_breaks() {
    let app = TestApp::start().await;
    let mut data = save_design(&app, "e-invoice").await;
    let extract = |file: &Pdf| run("qpdf", &["--show-attachment=factur-x.xml", file.path()]);
    let xml = extract(&Pdf::render(&app, json!({"template_id": "e-invoice", "data": data})).await);
    let with_xml = |xml: &str| json!({"html": "Invoice", "pdf": {"factur_x": {"xml": xml}}});
    let as_saved = format!(
        "\u{feff}{}",
        xml.replace('\n', "\r\n").replace("Thank", "{{ Thank }}")
    );
    assert_eq!(
        extract(&Pdf::render(&app, with_xml(&as_saved)).await),
        as_saved
    );

    let type_code = "<ram:TypeCode>380</ram:TypeCode>";
    let out_of_order = xml.replace(type_code, "").replace(
        "</ram:IssueDateTime>",
        &format!("</ram:IssueDateTime>{type_code}"),
    );
    let cases = [
        (
            xml.replace(
                "<ram:GrandTotalAmount>1619.92",
                "<ram:GrandTotalAmount>1619.93",
            ),
            "BR-CO-15",
        ),
        (xml.replace("<ram:ID>2027-0042</ram:ID>", ""), "BR-02"),
        (
            xml.replace(
                type_code,
                &format!("{type_code}<ram:Colour>red</ram:Colour>"),
            ),
            "Colour",
        ),
        (out_of_order, "TypeCode must come before"),
        (
            xml.replace("udt:DateTimeString", "ram:DateTimeString"),
            "namespace",
        ),
        (xml.replace(" format=\"102\"", ""), "attribute format"),
        (xml.replace(">140<", "><"), "ChargeAmount: is empty"),
        (
            xml.replace("<ram:BICID>COBADEFFXXX</ram:BICID>", ""),
            "needs the element BICID",
        ),
        (
            xml.replace(
                "</ram:Content>",
                "</ram:Content><ram:Content>b</ram:Content>",
            ),
            "only one Content",
        ),
        (xml.replace("<ram:TypeCode>58</ram:TypeCode>", ""), "BR-49"),
        (xml.replace("urn:cen.eu:en16931:2017", "urn:other"), "BT-24"),
        (xml.replace(">140<", ">14e1<"), "must be a decimal"),
        (
            xml.replace("<ram:PostalTradeAddress>", "<ram:PostalTradeAddress>a"),
            "text or elements",
        ),
        (
            xml.replace("<ram:ChargeAmount>", "<ram:ChargeAmount currencyID='EUR'>"),
            "attribute currencyID",
        ),
        (xml.replace(">VAT<", ">GST<"), "must be VAT"),
        (xml.replace(" schemeID=\"VA\"", ""), "VA or FC"),
        (
            xml.replace(
                "<ram:GrandTotal",
                "<ram:TaxTotalAmount currencyID='EUR'>224.82</ram:TaxTotalAmount><ram:GrandTotal",
            ),
            "once for each currency",
        ),
        (xml.replace("UTF-8", "ISO-8859-1"), "UTF-8"),
        (xml[..xml.len() / 2].into(), "XML"),
        ("<a>".repeat(100_000), "XML"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>".into(), "XML"),
        (String::new(), "XML"),
    ];
    for (xml, rule) in cases {
        let response = app.post("/v1/pdf", with_xml(&xml)).await;
        assert!(
            response.status == 400 && response.json.to_string().contains(rule),
            "{rule}: {}",
            response.json
        );
    }

    data["reverse_charge"] = true.into();
    data["buyer"].as_object_mut().unwrap().remove("vat_id");
    let response = app
        .post("/v1/pdf", json!({"template_id": "e-invoice", "data": data}))
        .await;
    assert!(
        response.status == 400 && response.json.to_string().contains("BR-AE-02"),
        "{}",
        response.json
    );
    assert_eq!(
        app.get("/v1/pdf").await.json["items"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_row_of_a_batch_gets_its_own_xml_and_the_templates_layouts() {
    let app = TestApp::start().await;
    let first = save_design(&app, "e-invoice").await;
    let design = app.get("/v1/templates/e-invoice").await.expect(200);
    let wrapper = json!({"slug": "wrapper", "source": "{% include 'e-invoice' %}", "options": design["options"]});
    app.post("/v1/templates", wrapper).await.expect(201);
    let mut second = first.clone();
    second["number"] = "B-2".into();
    let batch = |second: &Value| json!({"template_id": "wrapper", "format": "pdf", "rows": [first, second]});
    app.post("/v1/batches", batch(&second)).await.expect(201);
    let newest = app.get("/v1/pdf").await.expect(200)["items"][0].take();
    let job = crate::renders::ended(&app, &newest).await;
    let file = Pdf::new(&crate::renders::download(&app, &job).await.bytes);
    assert!(file.words().contains("Invoice B-2"));
    assert!(run("qpdf", &["--show-attachment=factur-x.xml", file.path()]).contains("<ram:ID>B-2<"));

    second["seller"]["country"] = "XX".into();
    let refused = app.post("/v1/batches", batch(&second)).await;
    assert!(refused.status == 400 && text(&refused.json["error"]["message"]).contains("rows[1]"));
}
