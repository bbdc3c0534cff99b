//! Ready-made designs. Each takes a brand kit and looks right without one.

use renderhook_model::JobOutput;

/// A design's source sets its own paper size, margins and page numbers, so a PDF of it needs no options.
/// An image of it needs `width` and `height`.
#[derive(Debug)]
pub struct Design {
    pub slug: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub source: &'static str,
    /// JSON Schema text. The editor shows the fields in the order written.
    pub schema: &'static str,
    /// JSON text that satisfies the schema.
    pub sample: &'static str,
    /// The template of its Factur-X XML, if it is an e-invoice.
    pub xml: Option<&'static str>,
    /// What it is meant to become.
    pub output: JobOutput,
    /// Of one page, in CSS pixels.
    pub width: u32,
    pub height: u32,
}

macro_rules! design {
    ($slug:literal, $name:literal, $output:ident, $width:literal x $height:literal, $description:literal $(, $shared:literal)?) => {
        Design {
            slug: $slug,
            name: $name,
            description: $description,
            source: concat!(
                include_str!("../gallery/theme.jinja"),
                $(include_str!(concat!("../gallery/", $shared)),)?
                include_str!(concat!("../gallery/", $slug, "/source.jinja"))
            ),
            schema: include_str!(concat!("../gallery/", $slug, "/schema.json")),
            sample: include_str!(concat!("../gallery/", $slug, "/sample.json")),
            xml: None,
            output: JobOutput::$output,
            width: $width,
            height: $height,
        }
    };
}

pub const INVOICE: Design = design!("client-invoice", "Client invoice", Pdf, 794 x 1123,
    "Line items, discount, tax and totals to the cent, over as many pages as it takes.", "sums.jinja");
pub const E_INVOICE: Design = Design {
    xml: Some(concat!(
        include_str!("../gallery/e-invoice/totals.jinja"),
        include_str!("../gallery/e-invoice/invoice.xml.jinja")
    )),
    ..design!("e-invoice", "E-invoice", Pdf, 794 x 1123,
        "Factur-X and ZUGFeRD (EN 16931), with several VAT rates, reverse charge and a payment QR code.",
        "e-invoice/totals.jinja")
};
const RECEIPT: Design = design!("receipt", "Receipt", Pdf, 559 x 794,
    "Proof of payment on A5: what was bought, the tax, and how it was paid.", "sums.jinja");
const CERTIFICATE: Design = design!("certificate", "Certificate", Pdf, 1123 x 794,
    "For a course, an award or a milestone, with up to three signatures.");
const LINK_CARD: Design = design!("link-card", "Link-preview card", Image, 1200 x 630,
    "The picture that chat apps and social sites show beside a shared link.");

pub static DESIGNS: [Design; 5] = [INVOICE, E_INVOICE, RECEIPT, CERTIFICATE, LINK_CARD];

pub fn find(slug: &str) -> Option<&'static Design> {
    DESIGNS.iter().find(|design| design.slug == slug)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Request;
    use crate::evaluate::tests::evaluate;

    fn html(design: &Design, data: &Value, brand: Option<&str>) -> String {
        fill(design, data, brand).unwrap_or_else(|fault| panic!("{}: {fault:?}", design.slug))
    }

    fn fill(design: &Design, data: &Value, brand: Option<&str>) -> Result<String, crate::Fault> {
        let request = Request {
            source: design.source,
            schema: Some(design.schema),
            data: Some(&data.to_string()),
            brand,
            layouts: None,
        };
        evaluate(request)
    }

    fn sample(design: &Design) -> Value {
        serde_json::from_str(design.sample).unwrap()
    }

    fn required_only(schema: &Value, data: &Value) -> Value {
        match data {
            Value::Object(fields) => (schema["required"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str))
            .map(|name| {
                (
                    name,
                    required_only(&schema["properties"][name], &fields[name]),
                )
            })
            .collect(),
            Value::Array(rows) => rows
                .iter()
                .map(|row| required_only(&schema["items"], row))
                .collect(),
            other => other.clone(),
        }
    }

    #[test]
    fn every_design_works_with_any_kit_or_none() {
        let bare = r#"{"name": "Acme", "palette": [], "colours": {}, "logo": null, "logos": [], "fonts": []}"#;
        let full = r##"{"name": "Acme", "colours": {"primary": "#123456"}, "logo": "the-logo",
            "fonts": [{"family": "the-family", "src": "the-font"}]}"##;
        for design in &DESIGNS {
            let least = required_only(
                &serde_json::from_str(design.schema).unwrap(),
                &sample(design),
            );
            for data in [sample(design), least] {
                for brand in [None, Some(bare)] {
                    let plain = html(design, &data, brand);
                    assert!(
                        plain.starts_with("<!doctype html>")
                            && !plain.contains("<img")
                            && !plain.contains("url(")
                    );
                }
                let branded = html(design, &data, Some(full));
                for part in ["#123456", "src=\"the-logo\"", "the-font"] {
                    assert_eq!(branded.matches(part).count(), 1, "{} {part}", design.slug);
                }
            }
        }
    }

    #[test]
    fn an_invoice_adds_up_as_printed() {
        let mut data = sample(&INVOICE);
        data["items"] = json!([
            {"description": "A", "quantity": 3, "unit_price": 1.115},
            {"description": "B", "quantity": 1, "unit_price": 1.005},
            {"description": "C", "quantity": 0.5, "unit_price": 19.99},
        ]);
        data["discount"] = json!(4.26);
        data["tax_rate"] = json!(5);
        let html = html(&INVOICE, &data, None);
        // 3.35 + 1.01 + 10.00 = 14.36; less 4.26 is 10.10; 5% of that is 0.505.
        for amount in [
            "1.115\u{a0}USD",
            "$3.35",
            "$1.01",
            "$10.00",
            "$14.36",
            "-$4.26",
            "$0.51",
            "$10.61",
        ] {
            assert!(html.contains(&format!(">{amount}<")), "{amount}");
        }
    }

    #[test]
    fn a_percentage_comes_off_before_an_amount_and_neither_can_pass_the_subtotal() {
        let mut data = sample(&INVOICE);
        data["items"] = json!([{"description": "A", "quantity": 1, "unit_price": 200}]);
        data["tax_rate"] = json!(5);
        data["discount_percent"] = json!(10);
        data["discount"] = json!(30);
        let page = html(&INVOICE, &data, None);
        for amount in ["-$20.00", "-$30.00", "$7.50", "$157.50"] {
            assert!(page.contains(&format!(">{amount}<")), "{amount}");
        }
        data["discount"] = json!(180.01);
        let fault = fill(&INVOICE, &data, None).unwrap_err();
        assert_eq!(fault.details[0].field.as_deref(), Some("data/discount"));
    }

    #[test]
    fn the_longest_invoices_are_within_the_work_limit() {
        for (design, count) in [(&INVOICE, 2000), (&E_INVOICE, 1000)] {
            let mut data = sample(design);
            data["items"] = vec![data["items"][0].clone(); count].into();
            assert_eq!(html(design, &data, None).matches("<tr>").count(), count + 1);
        }
    }

    #[test]
    fn markup_in_an_invoice_number_stays_text_in_the_page_footer() {
        let mut data = sample(&INVOICE);
        data["number"] = json!("\"}</style><b>");
        let html = html(&INVOICE, &data, None);
        assert!(html.contains(r"\000022\00007d\00003c\00002fstyle") && !html.contains("<b>"));
    }
}
