//! The XML of a Factur-X or ZUGFeRD invoice: whether it is valid, and how a PDF must label it.

mod structure;

use en16931_formats::{Policy, Recommendation, report::Kind};

const FACTUR_X_FILE: &str = "factur-x.xml";
const XRECHNUNG_FILE: &str = "xrechnung.xml";
pub(crate) const FILE_NAMES: [&str; 2] = [FACTUR_X_FILE, XRECHNUNG_FILE];
const MAX_BYTES: usize = 5 << 20;
const MAX_LISTED: usize = 20;
const MAX_FAULT_CHARACTERS: usize = 400;

/// How a PDF labels the XML, which depends on the profile that the XML declares.
pub(crate) struct Profile {
    pub level: &'static str,
    pub version: &'static str,
    pub file_name: &'static str,
    /// `Alternative` if the XML is the whole invoice, and `Data` if it has only some of what the pages show.
    pub relationship: &'static str,
}

impl Profile {
    pub fn of(xml: &str) -> Option<Self> {
        let invoice = en16931_formats::read(xml.as_bytes()).ok()?.invoice;
        Self::named(invoice.specification_id.as_deref()?)
    }

    fn named(id: &str) -> Option<Self> {
        let (level, relationship) = match id.rsplit(':').next()? {
            _ if id.contains("xrechnung") => {
                return Some(Self {
                    level: "XRECHNUNG",
                    version: "3.0",
                    file_name: XRECHNUNG_FILE,
                    relationship: "Alternative",
                });
            }
            _ if id == "urn:cen.eu:en16931:2017" => ("EN 16931", "Alternative"),
            "minimum" => ("MINIMUM", "Data"),
            "basicwl" => ("BASIC WL", "Data"),
            "basic" => ("BASIC", "Alternative"),
            "extended" => ("EXTENDED", "Alternative"),
            _ => return None,
        };
        Some(Self {
            level,
            version: "1.0",
            file_name: FACTUR_X_FILE,
            relationship,
        })
    }
}

/// What is wrong with the XML, each with the rule that it breaks. Empty if it is valid.
pub fn factur_x_faults(xml: &str) -> Vec<String> {
    if xml.len() > MAX_BYTES {
        return vec!["The XML is over 5 MiB.".into()];
    }
    let declaration = xml
        .split_once("?>")
        .map_or("", |(start, _)| start)
        .to_ascii_lowercase();
    if declaration.contains("encoding") && !declaration.contains("utf-8") {
        return vec!["The XML is embedded as UTF-8, so it must declare that encoding.".into()];
    }
    let mut policy = Policy::default();
    // The library takes a payment reference alone for a means of payment with no type. The official rule does not.
    if !xml.contains("SpecifiedTradeSettlementPaymentMeans") {
        policy.without.push("BR-49".into());
    }
    let received = en16931_formats::receive(xml.as_bytes(), &policy);
    let report = &received.report_declared;
    let id = (received.invoice.as_ref()).and_then(|invoice| invoice.specification_id.as_deref());
    let profile = id.and_then(Profile::named);

    // The larger profiles have elements that EN 16931 lacks. In the others, such an element breaks the schema.
    let is_core =
        (profile.as_ref()).is_some_and(|profile| ["BASIC", "EN 16931"].contains(&profile.level));
    let in_document = report
        .entries()
        .filter(|entry| {
            entry.level() == Kind::Schema.level() || (is_core && entry.kind == Kind::Unmapped)
        })
        .map(|entry| {
            let rule = entry.rule.as_deref().unwrap_or("schema");
            format!("[{rule}] {}: {}", entry.path, entry.message)
        });
    let in_rules = (report.semantic.report.iter())
        .flat_map(|report| report.fatal())
        .map(|finding| format!("[{}] {}: {}", finding.rule, finding.path, finding.message));
    // Only once the library has read it, which bounds its depth.
    let in_structure = (received.invoice.iter()).flat_map(|_| structure::faults(xml, is_core));
    let all = in_document.chain(in_rules).chain(in_structure);
    let mut faults: Vec<String> = all.take(MAX_LISTED).collect();

    if received.invoice.is_some() && profile.is_none() {
        let fault = "[BT-24] GuidelineSpecifiedDocumentContextParameter must name a Factur-X profile, such as \
                     urn:cen.eu:en16931:2017.";
        faults.insert(0, fault.into());
    }
    if faults.is_empty() && received.recommendation == Recommendation::Reject {
        faults = received.reasons.clone();
    }
    let shorten = |fault: String| fault.chars().take(MAX_FAULT_CHARACTERS).collect();
    faults.into_iter().map(shorten).collect()
}
