//! The XMP metadata, in which a file says which standards it meets.

use lopdf::{Document, Stream, dictionary};

use super::info;
use crate::{PdfOptions, factur_x::Profile};

const FACTUR_X: &str = "urn:factur-x:pdfa:CrossIndustryDocument:invoice:1p0#";
const PDF_UA: &str = "http://www.aiim.org/pdfua/ns/id/";
const NAMESPACES: [(&str, &str); 9] = [
    ("dc", "http://purl.org/dc/elements/1.1/"),
    ("xmp", "http://ns.adobe.com/xap/1.0/"),
    ("pdf", "http://ns.adobe.com/pdf/1.3/"),
    ("pdfaid", "http://www.aiim.org/pdfa/ns/id/"),
    ("pdfaExtension", "http://www.aiim.org/pdfa/ns/extension/"),
    ("pdfaSchema", "http://www.aiim.org/pdfa/ns/schema#"),
    ("pdfaProperty", "http://www.aiim.org/pdfa/ns/property#"),
    ("pdfuaid", PDF_UA),
    ("fx", FACTUR_X),
];

pub(super) fn declare(
    document: &mut Document,
    options: &PdfOptions,
    invoice: Option<&Profile>,
) -> lopdf::Result<()> {
    let mut properties = description(document);
    let mut schemas = String::new();
    if let Some(part) = options.archival_part() {
        properties += &element("pdfaid:part", &part.to_string());
        properties += &element("pdfaid:conformance", "B");
    }
    if options.is_accessible() {
        properties += &element("pdfuaid:part", "1");
        let part = property(
            "part",
            "Integer",
            "internal",
            "The part of ISO 14289 that the file meets",
        );
        schemas += &schema("PDF/UA identification schema", PDF_UA, "pdfuaid", &part);
    }
    if let Some(profile) = invoice {
        let fields = [
            ("DocumentType", "INVOICE", "The type of the hybrid document"),
            (
                "DocumentFileName",
                profile.file_name,
                "The name of the embedded XML",
            ),
            (
                "Version",
                profile.version,
                "The version of the standard that the XML follows",
            ),
            ("ConformanceLevel", profile.level, "The profile of the XML"),
        ];
        let mut described = String::new();
        for (name, value, meaning) in fields {
            properties += &element(&format!("fx:{name}"), value);
            described += &property(name, "Text", "external", meaning);
        }
        schemas += &schema("Factur-X PDFA Extension Schema", FACTUR_X, "fx", &described);
    }
    // PDF/A allows a property that it does not know only if the file describes it.
    if !schemas.is_empty() && options.archival_part().is_some() {
        properties += &element("pdfaExtension:schemas", &element("rdf:Bag", &schemas));
    }

    let namespaces: String = (NAMESPACES.iter())
        .filter(|(prefix, _)| properties.contains(&format!("<{prefix}:")))
        .map(|(prefix, uri)| format!(" xmlns:{prefix}=\"{uri}\""))
        .collect();
    let packet = format!(
        "<?xpacket begin=\"\u{feff}\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>\n\
         <x:xmpmeta xmlns:x=\"adobe:ns:meta/\"><rdf:RDF xmlns:rdf=\"http://www.w3.org/1999/02/22-rdf-syntax-ns#\">\n\
         <rdf:Description rdf:about=\"\"{namespaces}>\n{properties}</rdf:Description>\n\
         </rdf:RDF></x:xmpmeta>\n<?xpacket end=\"w\"?>"
    );
    let kind = dictionary! {"Type" => "Metadata", "Subtype" => "XML"};
    let metadata = document.add_object(Stream::new(kind, packet.into_bytes()));
    document.catalog_mut()?.set("Metadata", metadata);
    Ok(())
}

/// What the information dictionary says, since the two must agree.
fn description(document: &Document) -> String {
    let in_any_language = |text: String| {
        element(
            "rdf:Alt",
            &format!("<rdf:li xml:lang=\"x-default\">{text}</rdf:li>"),
        )
    };
    let in_a_list = |text: String| element("rdf:Seq", &element("rdf:li", &text));
    let text = |key| info(document, key).as_deref().map(escape);
    let date = |key| info(document, key).as_deref().and_then(iso_date);
    let properties = [
        ("dc:title", text("Title").map(in_any_language)),
        ("dc:creator", text("Author").map(in_a_list)),
        ("dc:description", text("Subject").map(in_any_language)),
        ("pdf:Producer", text("Producer")),
        ("xmp:CreatorTool", text("Creator")),
        ("xmp:CreateDate", date("CreationDate")),
        ("xmp:ModifyDate", date("ModDate")),
    ];
    (properties.into_iter())
        .filter_map(|(name, value)| Some(element(name, &value?)))
        .collect()
}

fn schema(name: &str, uri: &str, prefix: &str, properties: &str) -> String {
    resource(&[
        ("pdfaSchema:schema", name),
        ("pdfaSchema:namespaceURI", uri),
        ("pdfaSchema:prefix", prefix),
        ("pdfaSchema:property", &element("rdf:Seq", properties)),
    ])
}

fn property(name: &str, value_type: &str, category: &str, meaning: &str) -> String {
    resource(&[
        ("pdfaProperty:name", name),
        ("pdfaProperty:valueType", value_type),
        ("pdfaProperty:category", category),
        ("pdfaProperty:description", meaning),
    ])
}

fn resource(fields: &[(&str, &str)]) -> String {
    let fields: String = fields
        .iter()
        .map(|(name, value)| element(name, value))
        .collect();
    format!("<rdf:li rdf:parseType=\"Resource\">\n{fields}</rdf:li>\n")
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>\n")
}

/// XML has no way at all to write most control characters.
fn escape(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
    .replace('&', "&amp;")
    .replace('<', "&lt;")
    .replace('>', "&gt;")
}

/// From `D:20260131120000+01'00'`.
fn iso_date(date: &str) -> Option<String> {
    let part = |start: usize, length: usize| date.get(start..start + length);
    let day = [part(2, 4)?, part(6, 2)?, part(8, 2)?].join("-");
    let time = [part(10, 2)?, part(12, 2)?, part(14, 2)?].join(":");
    Some(format!("{day}T{time}{}:{}", part(16, 3)?, part(20, 2)?))
}
