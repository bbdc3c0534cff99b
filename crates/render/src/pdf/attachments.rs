//! Stores files inside a PDF, in the way that PDF/A-3 asks for.

use lopdf::{Document, Object, ObjectId, dictionary, text_string};

use super::{Fault, deflated, info};
use crate::{PdfOptions, factur_x::Profile};

struct File<'a> {
    name: &'a str,
    media_type: &'a str,
    content: &'a [u8],
    /// What it is to the document.
    relationship: &'a str,
}

pub(super) fn embed_all(
    document: &mut Document,
    options: &PdfOptions,
    invoice: Option<&Profile>,
) -> Result<(), Fault> {
    let xml = options.factur_x.as_ref().zip(invoice);
    let xml = xml.map(|(invoice, profile)| File {
        name: profile.file_name,
        media_type: "text/xml",
        content: invoice.xml.as_bytes(),
        relationship: profile.relationship,
    });
    let others = options.attachments.iter().map(|file| File {
        name: &file.name,
        media_type: file.bare_media_type(),
        content: &file.content.0,
        relationship: "Supplement",
    });
    let mut embedded = Vec::new();
    for file in xml.into_iter().chain(others) {
        embedded.push((text_string(file.name), embed(document, &file)?));
    }
    if embedded.is_empty() {
        return Ok(());
    }

    let associated: Vec<Object> = embedded.iter().map(|(_, id)| (*id).into()).collect();
    // Readers search the names by halves.
    embedded.sort_by_key(|(name, _)| name.as_str().map(<[u8]>::to_vec).ok());
    let names: Vec<Object> = (embedded.into_iter())
        .flat_map(|(name, id)| [name, id.into()])
        .collect();
    let catalog = document.catalog_mut()?;
    catalog.set("AF", associated);
    catalog.set(
        "Names",
        dictionary! {"EmbeddedFiles" => dictionary! {"Names" => names}},
    );
    Ok(())
}

fn embed(document: &mut Document, file: &File) -> Result<ObjectId, Fault> {
    let mut parameters = dictionary! {"Size" => file.content.len() as i64};
    if let Some(date) = info(document, "CreationDate") {
        parameters.set("ModDate", text_string(&date));
    }
    let kind = dictionary! {"Type" => "EmbeddedFile", "Subtype" => file.media_type, "Params" => parameters};
    let stream = document.add_object(deflated(kind, file.content)?);
    Ok(document.add_object(dictionary! {
        "Type" => "Filespec",
        "F" => text_string(&file.name.replace(|c: char| !c.is_ascii(), "_")),
        "UF" => text_string(file.name),
        "Desc" => text_string(file.name),
        "AFRelationship" => file.relationship,
        "EF" => dictionary! {"F" => stream, "UF" => stream},
    }))
}
