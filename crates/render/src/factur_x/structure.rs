//! What a receiver's schema would refuse, and the `en16931` reader tolerates: namespaces, order, and elements that are
//! missing, repeated or empty.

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
        found.extend(misplaced_child(element));
        if is_core {
            found.extend(missing_child(element));
            found.extend(repeated_child(element));
        }
        let path = || format!("{}/{}", element.parent().map_or("", name), name(element));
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
    let namespace = match (element.parent().map_or("", name), own) {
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
