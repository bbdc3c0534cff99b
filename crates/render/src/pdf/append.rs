//! Copies the pages of other PDFs to the end of a document. Those files are untrusted: see [`super::worker`].

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
};

use flate2::read::DeflateDecoder;
use lopdf::{Dictionary, Document, Object, ObjectId, Stream, dictionary};

use super::{Fault, archival, items, name};
use crate::PdfOptions;

/// What the streams of one file may come to when they are decompressed. Its readers have to hold that too.
const MAX_EXPANDED_BYTES: usize = 256 << 20;
const MAX_TREE_DEPTH: usize = 64;
/// A page may leave these to its ancestors.
const INHERITED: [&str; 4] = ["Resources", "MediaBox", "CropBox", "Rotate"];
/// These run by themselves, or belong to parts of the file that stay behind.
const DROPPED: [&str; 7] = [
    "AA",
    "AF",
    "B",
    "Metadata",
    "PresSteps",
    "StructParent",
    "StructParents",
];
const DAMAGED: &str = "is damaged";

pub(super) fn append_all(
    document: &mut Document,
    options: &PdfOptions,
    max_pages: u32,
) -> Result<(), Fault> {
    let contents = options.append.iter().filter_map(|pdf| pdf.content.as_ref());
    for (index, content) in contents.enumerate() {
        let invalid = |why: &str| Fault::AppendInvalid(format!("pdf.append[{index}] {why}."));
        let other = open(&content.0).map_err(invalid)?;
        let pages: Vec<ObjectId> = other.page_iter().collect();
        if document.page_iter().count() + pages.len() > max_pages as usize {
            return Err(Fault::TooManyPages(max_pages));
        }
        require_whole(&other, &pages).map_err(invalid)?;

        let first_new_id = (document.max_id + 1, 0);
        Copier::new(&other, document)
            .copy_document(&pages)
            .map_err(|_| invalid(DAMAGED))?;
        if options.archival_part().is_some()
            && let Some(fault) = archival::fault_from(document, first_new_id)
                .or_else(|| archival::fault_in_other(&other))
        {
            return Err(Fault::StandardNotMet(format!(
                "pdf.append[{index}] would break PDF/A: it {fault}. Convert it to PDF/A in RGB, or put it in \
                 pdf.attachments with pdf/a-3b."
            )));
        }
        document.version = "1.7".into();
    }
    Ok(())
}

fn open(bytes: &[u8]) -> Result<Document, &'static str> {
    // A file that opens with an empty password has been decrypted by now.
    match Document::load_mem(bytes) {
        Ok(document) if !document.is_encrypted() => Ok(document),
        Err(_) if memchr::memmem::find(bytes, b"/Encrypt").is_none() => Err(DAMAGED),
        _ => Err("has a password"),
    }
}

/// The reader skips what it cannot parse, which must not turn into missing or blank pages.
fn require_whole(other: &Document, pages: &[ObjectId]) -> Result<(), &'static str> {
    let root = other
        .catalog()
        .and_then(|catalog| other.get_dict_in_dict(catalog, b"Pages"));
    let count = root.and_then(|root| root.get_deref(b"Count", other)?.as_i64());
    let has_its_content = |page: &ObjectId| {
        other.get_dictionary(*page).is_ok_and(|page| {
            let mut contents = items(other, page, b"Contents").iter();
            contents.all(|part| {
                matches!(
                    other.dereference(part),
                    Ok((_, Object::Stream(_) | Object::Null))
                )
            })
        })
    };
    let distinct: HashSet<_> = pages.iter().collect();
    if pages.is_empty()
        || count.ok() != Some(distinct.len() as i64)
        || distinct.len() != pages.len()
        || !pages.iter().all(has_its_content)
    {
        return Err(DAMAGED);
    }

    let is_general = |filter: &&[u8]| {
        [
            "FlateDecode",
            "LZWDecode",
            "RunLengthDecode",
            "ASCII85Decode",
        ]
        .map(str::as_bytes)
        .contains(filter)
    };
    let mut budget = MAX_EXPANDED_BYTES;
    for stream in other
        .objects
        .values()
        .filter_map(|object| object.as_stream().ok())
    {
        if !stream.content.is_empty()
            && stream
                .filters()
                .is_ok_and(|filters| filters.iter().all(is_general))
        {
            let content = stream.decompressed_content_with_limit(budget);
            budget -= content
                .map_err(|_| "is damaged, or expands to over 256 MiB")?
                .len();
        }
        if !inflates(stream) {
            return Err(DAMAGED);
        }
    }
    Ok(())
}

/// lopdf gives as much of a damaged stream as it can. The checksum is ignored, as viewers ignore it.
fn inflates(stream: &Stream) -> bool {
    let is_deflated =
        (stream.filters()).is_ok_and(|filters| filters.starts_with(&[b"FlateDecode"]));
    let after_header = stream.content.get(2..).filter(|_| is_deflated);
    after_header
        .is_none_or(|data| io::copy(&mut DeflateDecoder::new(data), &mut io::sink()).is_ok())
}

/// Copies objects, and all that they refer to, under new ids.
struct Copier<'a> {
    from: &'a Document,
    to: &'a mut Document,
    new_ids: HashMap<ObjectId, ObjectId>,
    /// Those that have a new id and are not copied yet.
    pending: Vec<ObjectId>,
    /// The names would clash with the document's own, so links get the destinations themselves.
    destinations: BTreeMap<&'a [u8], &'a Object>,
}

impl<'a> Copier<'a> {
    fn new(from: &'a Document, to: &'a mut Document) -> Self {
        Self {
            from,
            to,
            new_ids: HashMap::new(),
            pending: Vec::new(),
            destinations: named_destinations(from),
        }
    }

    fn copy_document(&mut self, pages: &[ObjectId]) -> lopdf::Result<()> {
        let from = self.from;
        let root = self.to.catalog()?.get(b"Pages")?.as_reference()?;
        for page in pages {
            self.new_ids.insert(*page, self.to.new_object_id());
        }
        for page in pages {
            let mut copy = self.copy_dictionary(&with_inherited(from, *page)?);
            copy.set("Parent", root);
            let id = self.new_ids[page];
            self.to.set_object(id, copy);
            let root = self.to.get_dictionary_mut(root)?;
            root.get_mut(b"Kids")?.as_array_mut()?.push(id.into());
            root.set("Count", root.get(b"Count")?.as_i64()? + 1);
        }
        // Without these, form fields would lose their values and hidden layers would show.
        for key in ["AcroForm", "OCProperties"] {
            if let Ok(part) = from.get_dict_in_dict(from.catalog()?, key.as_bytes()) {
                let copy = self.copy_dictionary(&mergeable(from, part));
                merge(self.to.catalog_mut()?, dictionary! {key => copy});
            }
        }
        while let Some(id) = self.pending.pop() {
            let copy = self.copy(from.get_object(id)?);
            self.to.set_object(self.new_ids[&id], copy);
        }
        Ok(())
    }

    fn copy(&mut self, object: &Object) -> Object {
        match object {
            Object::Reference(id) => self.new_id(*id).map_or(Object::Null, Object::Reference),
            Object::Array(items) => {
                Object::Array(items.iter().map(|item| self.copy(item)).collect())
            }
            Object::Dictionary(dictionary) => self.copy_dictionary(dictionary).into(),
            Object::Stream(stream) => {
                Stream::new(self.copy_dictionary(&stream.dict), stream.content.clone()).into()
            }
            other => other.clone(),
        }
    }

    fn copy_dictionary(&mut self, dictionary: &Dictionary) -> Dictionary {
        // In other dictionaries, such as a font's glyphs, these keys are names that the author chose.
        let is_typed = ["Type", "Subtype", "FT"]
            .iter()
            .any(|key| !name(dictionary, key.as_bytes()).is_empty());
        let is_jump = name(dictionary, b"S") == b"GoTo";
        let mut copy = Dictionary::new();
        for (key, value) in dictionary.iter() {
            let value = match &key[..] {
                key if is_typed && DROPPED.map(str::as_bytes).contains(&key) => continue,
                b"A" if dictionary.has(b"Rect") && !self.is_harmless(value) => continue,
                b"Next" if dictionary.has(b"S") => continue,
                b"Dest" => self.resolve(value),
                b"D" if is_jump => self.resolve(value),
                _ => value,
            };
            copy.set(key.clone(), self.copy(value));
        }
        copy
    }

    /// `None` for what is missing, or would bring the rest of the file along.
    fn new_id(&mut self, id: ObjectId) -> Option<ObjectId> {
        if let Some(known) = self.new_ids.get(&id) {
            return Some(*known);
        }
        let kind = self
            .from
            .get_object(id)
            .ok()?
            .type_name()
            .unwrap_or_default();
        if matches!(kind, b"Catalog" | b"Pages" | b"Page" | b"StructElem") {
            return None;
        }
        let new = self.to.new_object_id();
        self.new_ids.insert(id, new);
        self.pending.push(id);
        Some(new)
    }

    /// Whether an action only follows a link, and starts no script or program.
    fn is_harmless(&self, action: &Object) -> bool {
        let action = self
            .from
            .dereference(action)
            .and_then(|(_, action)| action.as_dict());
        action.is_ok_and(|action| matches!(name(action, b"S"), b"GoTo" | b"URI"))
    }

    fn resolve<'b>(&self, destination: &'b Object) -> &'b Object
    where
        'a: 'b,
    {
        match self.from.dereference(destination) {
            Ok((_, Object::Name(name) | Object::String(name, _))) => self
                .destinations
                .get(&name[..])
                .copied()
                .unwrap_or(&Object::Null),
            _ => destination,
        }
    }
}

fn with_inherited(document: &Document, page: ObjectId) -> lopdf::Result<Dictionary> {
    let mut ancestor = document.get_dictionary(page)?;
    let mut whole = ancestor.clone();
    for _ in 0..MAX_TREE_DEPTH {
        let Ok(parent) = document.get_dict_in_dict(ancestor, b"Parent") else {
            break;
        };
        ancestor = parent;
        for key in INHERITED {
            if let (false, Ok(value)) = (whole.has(key.as_bytes()), parent.get(key.as_bytes())) {
                whole.set(key, value.clone());
            }
        }
    }
    whole.get(b"MediaBox")?;
    Ok(whole)
}

fn named_destinations(document: &Document) -> BTreeMap<&[u8], &Object> {
    let mut named: Vec<(&[u8], &Object)> = Vec::new();
    let Ok(catalog) = document.catalog() else {
        return BTreeMap::new();
    };
    if let Ok(table) = document.get_dict_in_dict(catalog, b"Dests") {
        named.extend(table.iter().map(|(name, place)| (&name[..], place)));
    }
    let tree = document.get_dict_in_dict(catalog, b"Names");
    let mut nodes =
        Vec::from_iter(tree.and_then(|names| document.get_dict_in_dict(names, b"Dests")));
    let mut seen = HashSet::new();
    while let Some(node) = nodes.pop() {
        let pairs = items(document, node, b"Names").chunks_exact(2);
        named.extend(pairs.filter_map(|pair| Some((pair[0].as_str().ok()?, &pair[1]))));
        let kids = items(document, node, b"Kids")
            .iter()
            .filter_map(|kid| kid.as_reference().ok());
        nodes.extend(
            kids.filter(|id| seen.insert(*id))
                .filter_map(|id| document.get_dictionary(id).ok()),
        );
    }
    let places =
        named
            .into_iter()
            .filter_map(|(name, place)| match document.dereference(place).ok()?.1 {
                Object::Dictionary(wrapper) => Some((name, wrapper.get(b"D").ok()?)),
                place => Some((name, place)),
            });
    places.collect()
}

/// The parts of a form or of the layer settings that still hold in another file, written out for [`merge`].
fn mergeable(document: &Document, dictionary: &Dictionary) -> Dictionary {
    let select = |dictionary: &Dictionary, keys: &[&str]| -> Dictionary {
        let entry = |key: &&str| {
            Some((
                key.to_string(),
                dictionary.get_deref(key.as_bytes(), document).ok()?.clone(),
            ))
        };
        keys.iter().filter_map(entry).collect()
    };
    let mut parts = select(
        dictionary,
        &["Fields", "DA", "DR", "NeedAppearances", "OCGs"],
    );
    if let Ok(defaults) = document.get_dict_in_dict(dictionary, b"D") {
        parts.set(
            "D",
            select(defaults, &["BaseState", "ON", "OFF", "Order", "AS"]),
        );
    }
    parts
}

/// Joins lists, and keeps the first of any other two values.
fn merge(into: &mut Dictionary, other: Dictionary) {
    for (key, value) in other {
        match (into.get_mut(&key), value) {
            (Ok(Object::Array(items)), Object::Array(more)) => items.extend(more),
            (Ok(Object::Dictionary(inner)), Object::Dictionary(more)) => merge(inner, more),
            (Ok(_), _) => {}
            (Err(_), value) => into.set(key, value),
        }
    }
}
