//! What a receiver's schema would refuse, and the `en16931` reader tolerates: namespaces, order, attributes, the
//! form of values, and elements that are missing or repeated.

use std::collections::HashSet;

use en16931_formats::cii::{ns, order};
use roxmltree::{Document, Node};

/// The children that an element must have in the BASIC and EN 16931 profiles, where no business rule asks for them.
const REQUIRED: [(&str, &[&str]); 15] = [
    ("ActualDeliverySupplyChainEvent", &["OccurrenceDateTime"]),
    ("ApplicableTradeTax", &["TypeCode", "CategoryCode"]),
    ("BusinessProcessSpecifiedDocumentContextParameter", &["ID"]),
    ("CategoryTradeTax", &["TypeCode", "CategoryCode"]),
    ("GrossPriceProductTradePrice", &["ChargeAmount"]),
    ("IncludedNote", &["Content"]),
    (
        "IncludedSupplyChainTradeLineItem",
        &["SpecifiedLineTradeAgreement", "SpecifiedLineTradeDelivery"],
    ),
    ("NetPriceProductTradePrice", &["ChargeAmount"]),
    ("PayeeSpecifiedCreditorFinancialInstitution", &["BICID"]),
    (
        "SpecifiedLineTradeAgreement",
        &["NetPriceProductTradePrice"],
    ),
    ("SpecifiedLineTradeDelivery", &["BilledQuantity"]),
    ("SpecifiedProcuringProject", &["ID", "Name"]),
    ("SpecifiedTaxRegistration", &["ID"]),
    (
        "SupplyChainTradeTransaction",
        &["ApplicableHeaderTradeDelivery"],
    ),
    ("URIUniversalCommunication", &["URIID"]),
];

/// `is_core` is for the BASIC and EN 16931 profiles. The others need less, or allow more.
pub(super) fn faults(xml: &str, is_core: bool) -> Vec<String> {
    let document = match Document::parse(xml) {
        Ok(document) => document,
        Err(error) => return vec![format!("[schema] XML: {error}")],
    };
    let mut faults = Vec::new();
    for element in document.descendants().filter(Node::is_element) {
        let mut found = Vec::from_iter(own_fault(element));
        found.extend(content_fault(element));
        found.extend(misplaced_child(element));
        if is_core {
            found.extend(missing_child(element));
            found.extend(repeated_child(element));
            found.extend(unknown_attribute(element));
            found.extend(tax_fault(element));
        }
        let path = || format!("{}/{}", parent_name(element), name(element));
        faults.extend((found.into_iter()).map(|fault| format!("[schema] {}: {fault}", path())));
    }
    faults
}

fn name<'a>(element: Node<'_, 'a>) -> &'a str {
    element.tag_name().name()
}

fn child_names<'a>(element: Node<'_, 'a>) -> impl Iterator<Item = &'a str> {
    element.children().filter(Node::is_element).map(name)
}

fn own_fault(element: Node) -> Option<String> {
    let own = name(element);
    let namespace = match (parent_name(element), own) {
        ("" | "CrossIndustryInvoice", _) => ns::RSM,
        (parent, "DateTimeString") if parent.starts_with("Formatted") => ns::QDT,
        (
            _,
            "DateTimeString" | "DateString" | "DateTime" | "Date" | "Indicator" | "IndicatorString",
        ) => ns::UDT,
        _ => ns::RAM,
    };
    if element.tag_name().namespace() != Some(namespace) {
        return Some(format!("must be in the namespace {namespace}"));
    }
    let attribute = match own {
        "DateTimeString" | "DateString" => Some("format"),
        "TaxTotalAmount" => Some("currencyID"),
        _ => None,
    };
    if let Some(attribute) = attribute.filter(|attribute| !element.has_attribute(*attribute)) {
        return Some(format!("needs the attribute {attribute}"));
    }
    let needs_content = ["Amount", "DateTime", "Percent", "Quantity", "TypeCode"]
        .iter()
        .any(|ending| own.ends_with(ending));
    let is_content = |node: Node| {
        node.is_element()
            || (node.is_text() && node.text().is_some_and(|text| !text.trim().is_empty()))
    };
    (needs_content && !element.children().any(is_content)).then(|| "is empty".into())
}

fn parent_name<'a>(element: Node<'_, 'a>) -> &'a str {
    element.parent().map_or("", name)
}

/// Without comments, and without the text of its children.
fn own_text(element: Node) -> String {
    let parts = element.children().filter(Node::is_text);
    String::from_iter(parts.filter_map(|part| part.text()))
        .trim()
        .into()
}

fn content_fault(element: Node) -> Option<String> {
    let text = own_text(element);
    let own = name(element);
    if text.is_empty() {
        return None;
    }
    if child_names(element).next().is_some() || order::children_of(own).is_some() {
        return Some("may have either text or elements, as its type says".into());
    }
    let is_number = ["Amount", "Percent", "Quantity"]
        .iter()
        .any(|ending| own.ends_with(ending));
    let digits = text
        .strip_prefix(['+', '-'])
        .unwrap_or(&text)
        .replacen('.', "", 1);
    let is_decimal = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_number && !is_decimal).then(|| "must be a decimal number, without an exponent".into())
}

fn unknown_attribute(element: Node) -> Option<String> {
    let parent = parent_name(element);
    let allowed: &[&str] = match name(element) {
        "AttachmentBinaryObject" => &["mimeCode", "filename"],
        "BasisQuantity" | "BilledQuantity" => &["unitCode"],
        "ClassCode" => &["listID", "listVersionID"],
        "DateString" | "DateTimeString" => &["format"],
        "GlobalID" | "URIID" => &["schemeID"],
        "ID" if parent.ends_with("TradeParty") => &["schemeID"],
        "ID" if ["SpecifiedLegalOrganization", "SpecifiedTaxRegistration"].contains(&parent) => {
            &["schemeID"]
        }
        "TaxTotalAmount" => &["currencyID"],
        _ => &[],
    };
    // Those in a namespace, such as `xsi:schemaLocation`, are not the invoice's.
    let mut own = element
        .attributes()
        .filter(|attribute| attribute.namespace().is_none());
    let unknown = own.find(|attribute| !allowed.contains(&attribute.name()))?;
    Some(format!("may not have the attribute {}", unknown.name()))
}

/// EN 16931 knows one kind of tax, two kinds of tax number, and one total of tax in each currency.
fn tax_fault<'a>(element: Node<'a, 'a>) -> Option<String> {
    let own = name(element);
    let is_repeated = |kind: fn(Node<'a, 'a>) -> Option<&'a str>| {
        let previous = element.prev_sibling_element();
        previous.is_some_and(|other| name(other) == own && kind(other) == kind(element))
    };
    let scheme: fn(Node<'a, 'a>) -> Option<&'a str> =
        |registration| registration.first_element_child()?.attribute("schemeID");
    let fault = match own {
        "TypeCode" if parent_name(element).ends_with("TradeTax") && own_text(element) != "VAT" => {
            "must be VAT"
        }
        "SpecifiedTaxRegistration" if !matches!(scheme(element), Some("VA" | "FC")) => {
            "needs an ID whose schemeID is VA or FC"
        }
        "SpecifiedTaxRegistration" if is_repeated(scheme) => "may occur once for each schemeID",
        "TaxTotalAmount" if is_repeated(|total| total.attribute("currencyID")) => {
            "may occur once for each currency"
        }
        _ => return None,
    };
    Some(fault.into())
}

fn misplaced_child(element: Node) -> Option<String> {
    let sequence = order::children_of(name(element))?;
    let places =
        child_names(element).filter_map(|child| sequence.iter().position(|known| *known == child));
    let places = Vec::from_iter(places);
    let pair = places.windows(2).find(|pair| pair[0] > pair[1])?;
    Some(format!(
        "{} must come before {}",
        sequence[pair[1]], sequence[pair[0]]
    ))
}

fn missing_child(element: Node) -> Option<String> {
    let (_, required) = REQUIRED
        .iter()
        .find(|(parent, _)| *parent == name(element))?;
    let missing =
        (required.iter()).find(|wanted| !child_names(element).any(|child| child == **wanted))?;
    Some(format!("needs the element {missing}"))
}

fn repeated_child(element: Node) -> Option<String> {
    let parent = name(element);
    let may_repeat = |child: &str| match child {
        "ID" | "GlobalID" | "SpecifiedTaxRegistration" => parent.ends_with("TradeParty"),
        "ApplicableTradeTax" => parent == "ApplicableHeaderTradeSettlement",
        "AdditionalReferencedDocument" => parent == "ApplicableHeaderTradeAgreement",
        "IncludedNote" => parent == "ExchangedDocument",
        "ApplicableProductCharacteristic"
        | "DesignatedProductClassification"
        | "IncludedSupplyChainTradeLineItem"
        | "InvoiceReferencedDocument"
        | "SpecifiedTradeAllowanceCharge"
        | "SpecifiedTradeSettlementPaymentMeans"
        | "TaxTotalAmount" => true,
        _ => false,
    };
    let mut seen = HashSet::new();
    let repeated = child_names(element).find(|child| !may_repeat(child) && !seen.insert(*child))?;
    Some(format!("may have only one {repeated}"))
}
